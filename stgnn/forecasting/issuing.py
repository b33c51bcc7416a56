"""Issuing forecasts. One forecast and a whole backtest take this same path."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.features.task import aligned
from stgnn.features.windows import in_batches, windows_at_once
from stgnn.forecasting.feedback import Feedback
from stgnn.forecasting.fitted import FittedModel, history_of
from stgnn.forecasting.intervals import DEFAULT_QUANTILES
from stgnn.forecasting.recent import Recent
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)

STATUSES = ["ok", "short_history", "stale", "new_sensor"]
READINGS_PER_SPAN, LEAST_STEPS_PER_SPAN = 2_000_000, 256
FORECASTS_PER_PART = 250_000


def forecast(
    model: FittedModel, network: SensorNetwork, at: Time | None, levels: Sequence[float]
) -> pd.DataFrame:
    """The forecast table for one issue time, by default that of the newest target reading."""
    model.task.check(network)
    grid = network.grid
    position = network.last_reading if at is None else int(grid.floor([grid.parse(at)])[0])
    if not -1 <= position < network.last_reading + model.history:
        raise StgnnError(
            f"There is nothing to forecast from at {grid.label(position)}: the readings run from "
            f"{grid.label(0)} to {grid.label(network.last_reading)}. Change --at."
        )
    check_known_ahead(model, network, position)
    _note_silent_inputs(model, network, position)
    return next(issue(model, network, range(position, position + 1), levels)).table()


def issue(
    model: FittedModel,
    network: SensorNetwork,
    issues: range,
    levels: Sequence[float] = DEFAULT_QUANTILES,
    batch_size: int | None = None,
) -> Iterator["Forecasts"]:
    """Forecast from each position, in parts whose size does not depend on how many there are."""
    task, count = model.task, len(network.sensors)
    per_span = max(1, max(LEAST_STEPS_PER_SPAN, READINGS_PER_SPAN // count) // issues.step)
    size = batch_size or windows_at_once(len(task.sensors))
    per_part = size * max(
        1, FORECASTS_PER_PART // (size * count * task.horizon * len(task.targets))
    )
    feedback = Feedback(model.calibration, network.grid, task.horizon, needed=bool(levels))
    for first in range(0, len(issues), per_span):
        wanted = np.array(issues[first : first + per_span])
        span = _Span(model, network, np.union1d(wanted, feedback.wanted(wanted)))
        for part in in_batches(wanted, count, per_part):
            yield _forecasts(span, part, levels, feedback, batch_size)


def _forecasts(
    span: "_Span",
    issues: np.ndarray,
    levels: Sequence[float],
    feedback: Feedback,
    batch_size: int | None,
) -> "Forecasts":
    floor, earlier = span.floor(issues), feedback.wanted(issues)
    both = np.union1d(issues, earlier)
    point, quantiles = span.predict(both, batch_size), {}
    if levels:
        spread, rows = span.spread(both, point), both.searchsorted(earlier)
        feedback.learn(earlier, span.errors(earlier, point[rows]) / spread[rows])
        rows = both.searchsorted(issues)
        point, spread = point[rows], spread[rows] * feedback.factor(issues)
        offsets = span.model.calibration.offsets
        quantiles = {level: np.maximum(point + offsets(level) * spread, floor) for level in levels}
    return Forecasts(span, issues, np.maximum(point, floor), quantiles)


class _Span:
    """The inputs for some issue positions, for the model's sensors and the data's."""

    def __init__(self, model: FittedModel, network: SensorNetwork, issues: np.ndarray) -> None:
        self.model, self.grid = model, network.grid
        self.windows = model.windows(network, issues)
        self.sensors = model.task.ids.union(network.sensors.index)
        self.positions = model.task.ids.get_indexer(self.sensors)
        self.seen = model.experience.seen[self.positions] & (self.positions >= 0)[:, None]
        self.recent = Recent(network, model.task, self.sensors, issues, history_of(model.members))

    def predict(self, issues: np.ndarray, batch_size: int | None) -> np.ndarray:
        members = zip(self.model.members, self.windows, strict=True)
        point = np.asarray(
            sum(it.weight * it.predict(windows, issues, batch_size) for it, windows in members)
        )
        if not self.seen.all():
            latest, typical = self.recent.latest(issues), np.median(point, axis=2, keepdims=True)
            fallback = np.where(np.isnan(latest), typical, latest)
            point = np.where(self.seen, point[:, :, self.positions], fallback)
        if not np.isfinite(point).all():
            raise StgnnError(
                f"The forecast from about {self.grid.label(issues[0])} is not finite. "
                "Look for absurd readings with `stgnn inspect`."
            )
        return point

    def spread(self, issues: np.ndarray, forecast: np.ndarray) -> np.ndarray:
        """The size of error to expect, in the user's units."""
        scaler = self.model.experience.scaler(self.positions)
        situation = self.recent.situation(issues, forecast, scaler)
        calibration = self.model.calibration.for_sensors(self.positions)
        return calibration.difficulty(situation) * scaler.scale

    def errors(self, issues: np.ndarray, forecast: np.ndarray) -> np.ndarray:
        """NaN where the model did not know the sensor or had no fresh reading of it."""
        judged = self.seen & ~self.recent.stale(issues)
        return np.where(judged, self.recent.actual(issues) - forecast, np.nan)

    def floor(self, issues: np.ndarray) -> np.ndarray:
        negative = self.model.experience.negative | (self.recent.latest(issues) < 0)
        return np.where(negative, -np.inf, 0)


@dataclass(frozen=True)
class Forecasts:
    """Forecasts from some issue positions. Arrays are (issue, step, sensor, variable)."""

    span: _Span
    issues: np.ndarray
    point: np.ndarray
    quantiles: dict[float, np.ndarray]

    @cached_property
    def actual(self) -> np.ndarray:
        return self.span.recent.actual(self.issues)

    def table(self, *, with_actual: bool = False) -> pd.DataFrame:
        """A row for each issue time, sensor, variable and step, in that order."""
        span, shape = self.span, self.point.shape

        def column(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, shape).transpose(0, 2, 3, 1).ravel()

        issue, step, sensor, variable = map(column, np.indices(shape, np.int32, sparse=True))
        first = self.issues[0]
        times = span.grid.shown(span.grid.times(np.arange(first, self.issues[-1] + shape[1] + 1)))
        since_first = (self.issues - first)[issue]
        short = (self.issues + 1 < span.model.history)[:, None, None, None]
        status = np.select([~span.seen, span.recent.stale(self.issues), short], [3, 2, 1])
        columns = {
            "sensor_id": pd.Categorical.from_codes(sensor, span.sensors),
            "variable": pd.Categorical.from_codes(variable, span.model.task.targets),
            "issue_time": times[since_first],
            "valid_time": times[since_first + step + 1],
            "step": step + 1,
            "forecast": column(self.point),
            **{f"q{level:g}": column(values) for level, values in self.quantiles.items()},
            "status": pd.Categorical.from_codes(column(status.astype(np.int8)), STATUSES),
        }
        return pd.DataFrame(columns | ({"actual": column(self.actual)} if with_actual else {}))


def _note_silent_inputs(model: FittedModel, network: SensorNetwork, position: int) -> None:
    """A status tells only of the targets, and the feed of an input can stop on its own."""
    task = model.task
    rows = aligned(network, task.ids, task.past, position + 1 - task.window, position + 1)
    if len(silent := np.array(task.past)[np.isnan(rows).all(axis=(0, 1))]):
        log.warning(
            "There is no value of %s in the last %d steps, so the forecast may be worse.",
            some(silent),
            task.window,
        )


def check_known_ahead(model: FittedModel, network: SensorNetwork, position: int) -> None:
    """A sensor that has had no value all through the window is not expected to have one ahead."""
    task, label = model.task, network.grid.label
    rows = aligned(
        network, task.ids, task.known, position + 1 - task.window, position + 1 + task.horizon
    )
    expected, absent = ~np.isnan(rows).all(axis=0), np.isnan(rows[task.window :])
    if len(faults := np.argwhere(absent & (expected | ~expected.any(axis=0)))):
        step, sensor, variable = faults[0]
        place = "" if absent[step, :, variable].all() else f' at "{task.sensors[sensor]}"'
        raise StgnnError(
            f'The known-ahead variable "{task.known[variable]}" has no value for '
            f"{label(position + 1 + step)}{place}. Add rows for it up to "
            f"{label(position + task.horizon)}, with the target left blank."
        )
