"""`stgnn.monitor`: score an archive against the readings, and say what needs attention."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from stgnn.api.forecaster import Forecaster
from stgnn.api.inputs import Data, File
from stgnn.errors import StgnnError
from stgnn.jobs import alerts as rules
from stgnn.jobs.alerts import Alert
from stgnn.jobs.archive import issued_between
from stgnn.jobs.freshness import Duration, Freshness
from stgnn.jobs.identity import Identity, as_forecaster
from stgnn.jobs.live_scores import LiveScores, scored_by
from stgnn.jobs.parts import read_manifest
from stgnn.network.grid import DAY

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Monitoring:
    start: str
    end: str
    """The first and last valid times of the period."""
    model: str
    """The fingerprint of the model whose drift was judged."""
    alerts: list[Alert]
    scores: pd.DataFrame
    """For each model in the archive, and each variable."""
    by_time: pd.DataFrame = field(repr=False)
    silent: pd.DataFrame = field(repr=False)
    outliers: pd.DataFrame = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        tables = {name: _records(getattr(self, name)) for name in ("scores", "silent", "outliers")}
        period = {"from": self.start, "to": self.end, "model": self.model}
        return period | {"alerts": [asdict(alert) for alert in self.alerts]} | tables


def monitor(
    model: Forecaster | File,
    data: Data,
    archive: File,
    *,
    last: int | None = None,
    drift: float | None = None,
    max_age: Duration | None = None,
) -> Monitoring:
    """Judge the `last` steps up to the newest reading. It writes nothing.

    `drift` is the most that the error may be, as a multiple of the backtest's, and `max_age` the
    oldest that the newest reading may be. Unset, all three are picked from the data.
    """
    if last is not None and last < 1:
        raise StgnnError(f"--last must be at least 1, not {last}.")
    if drift is not None and not drift > 1:
        raise StgnnError(f"--drift is a multiple of the backtest's error above 1, not {drift}.")
    manifest, forecaster = read_manifest(Path(archive)), as_forecaster(model)
    fitted, network = forecaster.fitted, forecaster.read(data)
    fitted.task.check(network)
    freshness, fingerprint = Freshness.of(network, max_age), Identity.of(forecaster).model
    grid, horizon, stop = network.grid, fitted.task.horizon, network.last_reading + 1
    period = range(max(0, stop - (last or rules.usual_period(grid))), stop)

    live = LiveScores(fitted, fingerprint, network, period)
    for rows in issued_between(Path(archive), grid, period.start - horizon, period[-1]):
        live.add(rows)
    sums = live.sums()
    silent = rules.silent_sensors(fitted, network, live.sensors)
    recent = last or max(horizon, int(DAY / grid.duration))
    outliers = rules.far_readings(fitted, network, live, recent)

    alerts = [*rules.drift_alerts(sums, drift), *rules.sensor_alerts(silent, outliers)]
    # A replay of old readings is stale by nature. A feed that was once fresh has stopped.
    if freshness.stale and (max_age is not None or manifest.get("live")):
        alerts.append(Alert("stale", str(freshness)))
    elif freshness.stale:
        log.warning("%s", freshness)
    start, end = grid.label(period.start), grid.label(period[-1])
    if not live.issued:
        alerts.append(Alert("idle", f"{archive} has no forecast issued from {start} to {end}."))
    elif fitted.held_out is None:
        log.warning("Drift is not judged: the model was trained without a test period.")
    elif not sums["expected"].any():
        log.warning("Drift is not judged: no forecast of this model has met a new reading yet.")
    scores = scored_by(sums, ["model", "variable"])
    by_time = scored_by(sums, ["valid_time", "variable"])
    return Monitoring(start, end, fingerprint, alerts, scores, by_time, silent, outliers)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    times = table.select_dtypes(["datetime", "datetimetz"])
    labels = {name: times[name].map(pd.Timestamp.isoformat, na_action="ignore") for name in times}
    return table.assign(**labels).astype(object).where(table.notna(), None).to_dict("records")
