"""`stgnn.forecast`: one scheduled forecast, delivered to a file and kept in an archive."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from stgnn.api.forecaster import Forecaster
from stgnn.api.inputs import Data, File, input_paths
from stgnn.errors import StgnnError
from stgnn.forecasting.intervals import checked_quantiles
from stgnn.jobs.archive import add
from stgnn.jobs.freshness import Duration, Freshness
from stgnn.jobs.identity import Identity, as_forecaster
from stgnn.jobs.parts import check_outside
from stgnn.network.grid import Time
from stgnn.tables import check_not_an_input, table_writer

log = logging.getLogger(__name__)


def forecast(
    model: Forecaster | File,
    data: Data,
    *,
    at: Time | None = None,
    quantiles: Sequence[float] | None = None,
    by: Literal["community"] | None = None,
    out: File | None = None,
    archive: File | None = None,
    max_age: Duration | None = None,
) -> pd.DataFrame:
    """`Forecaster.forecast`, written to `out` and added to `archive`.

    Without `at`, it warns if the newest reading is older than `max_age`, by default an hour or
    three steps. The table's `attrs` have `newest_reading` and `stale`.
    """
    paths = input_paths(data)
    check_not_an_input(out, paths)
    if archive is not None:
        check_outside(Path(archive), paths)
        if out is not None and Path(out).resolve().is_relative_to(Path(archive).resolve()):
            raise StgnnError(f"{out} would lie in the archive, among its parts. Change --out.")
    forecaster = as_forecaster(model)
    network = forecaster.read(data)
    freshness = Freshness.of(network, max_age)
    table = forecaster.forecast(network, at=at, quantiles=quantiles, by=by)
    if stale := at is None and freshness.stale:
        log.warning("%s", freshness)
    # The forecast is owed, so it is delivered before the archive can fail.
    if out is not None:
        with table_writer(Path(out)) as write:
            write(table)
    if archive is not None:
        ungrouped = table.drop(columns=by or [])
        rows = Identity.of(forecaster).mark(ungrouped, ", ".join(map(str, paths)))
        levels = checked_quantiles(quantiles)
        add(Path(archive), rows, network.grid, levels, live=at is None and not stale)
    table.attrs = {"newest_reading": freshness.newest, "stale": stale}
    return table
