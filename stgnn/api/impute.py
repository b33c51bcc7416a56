"""`stgnn.impute`: a network's history without its gaps, or at places with no sensor."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from stgnn.api.inputs import File, input_paths, listed
from stgnn.errors import StgnnError, some
from stgnn.imputation.places import Given, read_places
from stgnn.imputation.table import PlacesTable, SensorsTable
from stgnn.ingest.formats import Inputs
from stgnn.ingest.read import read
from stgnn.ingest.words import IMPUTED
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.tables import check_not_an_input, table_writer


@dataclass(frozen=True)
class Imputation:
    table: pd.DataFrame | None
    """As `export` writes it, with a mark beside each variable. None if it went to a file."""
    rows: int
    counts: pd.DataFrame
    """For each variable, how many values are `readings`, `imputed` and still `blank`."""
    scores: pd.DataFrame
    """The `mae` on readings that were hidden, beside that of simpler ways. Empty with no gaps."""


def impute(
    network: SensorNetwork | Inputs,
    out: File | None = None,
    *,
    start: Time | None = None,
    end: Time | None = None,
    places: Given | None = None,
) -> Imputation:
    """Fill the gaps in a network's history, from neighbours and time. The network is unchanged.

    With `places`, a table like that of the sensors or `{"park": (52.51, 13.35)}`, estimate the
    readings there instead. `start` and `end` bound the rows, and change no estimate.
    """
    check_not_an_input(out, input_paths([*listed(network), places]))
    network = network if isinstance(network, SensorNetwork) else read(network)
    names = set(map(str, network.dataset.data_vars))
    if taken := sorted(names & {name + IMPUTED for name in names}):
        raise StgnnError(f"The marks need the name {some(taken)}. Ingest without that variable.")
    span = _span(network, start, end)
    imputed = (
        SensorsTable(network)
        if places is None
        else PlacesTable(network, read_places(places, network))
    )
    table = None
    if out is None:
        table = pd.concat(imputed.parts(span), ignore_index=True).astype({"sensor_id": "str"})
    else:
        with table_writer(Path(out)) as write:
            for part in imputed.parts(span):
                write(part)
    counts = pd.DataFrame([{"variable": name, **it} for name, it in imputed.counts.items()])
    scores = pd.DataFrame()
    if imputed.scores:
        scores = pd.concat(imputed.scores, names=["variable"]).droplevel(1).reset_index()
    return Imputation(table, len(span) * len(imputed.ids), counts, scores)


def _span(network: SensorNetwork, start: Time | None, end: Time | None) -> range:
    grid = network.grid
    first = 0 if start is None else grid.ceil([grid.parse(start)])[0]
    stop = network.steps if end is None else grid.floor([grid.parse(end)])[0] + 1
    if not (span := range(max(first, 0), min(stop, network.steps))):
        raise StgnnError(
            f"The period holds no step of the network, which runs from {grid.label(0)} to "
            f"{grid.label(network.steps - 1)}. Check --from and --to."
        )
    return span
