"""Issuing forecasts. One forecast and a whole backtest take this same path."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.pipeline import carry_forward
from stgnn.features.task import aligned
from stgnn.forecasting.fitted import FittedModel
from stgnn.network.grid import Time, TimeGrid
from stgnn.network.network import SensorNetwork

STATUSES = ["ok", "short_history", "stale", "new_sensor"]
FRESH_STEPS, FRESH_TIME = 3, pd.Timedelta("1h")
READINGS_PER_SPAN = 2_000_000
FORECASTS_PER_PART = 500_000


@dataclass(frozen=True)
class Forecasts:
    """Forecasts from some issue positions. Arrays are (issue, step, sensor, variable)."""

    grid: TimeGrid
    sensors: pd.Index
    variables: tuple[str, ...]
    issues: np.ndarray
    point: np.ndarray
    margins: dict[str, np.ndarray]
    floor: np.ndarray
    status: np.ndarray
    actual: np.ndarray

    def table(self, *, with_actual: bool = False) -> pd.DataFrame:
        """A row for each issue time, sensor, variable and step, in that order."""
        shape = self.point.shape

        def column(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, shape).transpose(0, 2, 3, 1).ravel()

        issue, step, sensor, variable = map(column, np.indices(shape, np.int32, sparse=True))
        first = self.issues[0]
        times = self.grid.shown(self.grid.times(np.arange(first, self.issues[-1] + shape[1] + 1)))
        since_first = (self.issues - first)[issue]
        columns = {
            "sensor_id": pd.Categorical.from_codes(sensor, self.sensors),
            "variable": pd.Categorical.from_codes(variable, self.variables),
            "issue_time": times[since_first],
            "valid_time": times[since_first + step + 1],
            "step": step + 1,
            "forecast": column(self.point),
            **{
                name: column(np.maximum(self.point + margin, self.floor))
                for name, margin in self.margins.items()
            },
            "status": pd.Categorical.from_codes(column(self.status), STATUSES),
        }
        return pd.DataFrame(columns | ({"actual": column(self.actual)} if with_actual else {}))


def forecast(model: FittedModel, network: SensorNetwork, at: Time | None = None) -> pd.DataFrame:
    """The forecast table for one issue time, by default that of the newest target reading."""
    model.task.check(network)
    grid = network.grid
    position = network.last_reading if at is None else int(grid.floor([grid.parse(at)])[0])
    if not -1 <= position < network.last_reading + model.history:
        raise StgnnError(
            f"There is nothing to forecast from at {grid.label(position)}: the readings run from "
            f"{grid.label(0)} to {grid.label(network.last_reading)}. Change --at."
        )
    _check_known_ahead(model, network, position)
    return next(issue(model, network, range(position, position + 1))).table()


def issue(
    model: FittedModel, network: SensorNetwork, issues: range, batch_size: int | None = None
) -> Iterator[Forecasts]:
    """Forecast from each position, in parts whose size does not depend on how many there are."""
    task, count = model.task, len(network.sensors)
    # A span shares one reading of the history, so it should not be much shorter than that.
    span_steps = max(model.history // 4, READINGS_PER_SPAN // count)
    per_span = max(1, span_steps // issues.step)
    per_part = max(1, FORECASTS_PER_PART // (count * task.horizon * len(task.targets)))
    for first in range(0, len(issues), per_span):
        wanted = np.array(issues[first : first + per_span])
        span = _Span(model, network, range(wanted[0], wanted[-1] + 1))
        for start in range(0, len(wanted), per_part):
            yield span.forecasts(wanted[start : start + per_part], batch_size)


class _Span:
    """The inputs for a run of issue positions."""

    def __init__(self, model: FittedModel, network: SensorNetwork, issues: range) -> None:
        self.model, self.grid, task = model, network.grid, model.task
        self.windows = [
            m.model.features.windows(network, model.graph, issues) for m in model.members
        ]
        known = pd.Index(task.sensors, dtype="str")
        self.sensors = known.union(network.sensors.index)
        self.positions = known.get_indexer(self.sensors)
        self.seen = model.experience.seen[self.positions] & (self.positions >= 0)[:, None]

        # A day lets a new sensor's last reading bridge a night without any.
        reach = min(model.history, max(task.window, int(pd.Timedelta("1D") / self.grid.duration)))
        self.start = issues.start - reach
        stop = issues.stop + task.horizon
        self.readings = aligned(network, self.sensors, task.targets, self.start, stop)
        self.latest = carry_forward(self.readings, reach)
        self.readings_so_far = (~np.isnan(self.readings)).cumsum(axis=0, dtype=np.int32)
        self.fresh = min(task.window, max(FRESH_STEPS, int(FRESH_TIME / self.grid.duration)))

    def forecasts(self, issues: np.ndarray, batch_size: int | None) -> Forecasts:
        model, task, rows = self.model, self.model.task, issues - self.start
        point = sum(
            member.weight * member.predict(windows, issues, batch_size)
            for member, windows in zip(model.members, self.windows, strict=True)
        )
        point = np.asarray(point)
        latest = self.latest[rows][:, None]
        if not self.seen.all():
            typical = np.median(point, axis=2, keepdims=True)
            fallback = np.where(np.isnan(latest), typical, latest)
            point = np.where(self.seen, point[:, :, self.positions], fallback)
        if not np.isfinite(point).all():
            raise StgnnError(
                f"The forecast from about {self.grid.label(issues[0])} is not finite. "
                "Look for absurd readings with `stgnn inspect`."
            )
        floor = np.where(model.experience.negative | (latest < 0), -np.inf, 0)
        margins = model.calibration.margins(self.positions)
        stale = self.readings_so_far[rows] == self.readings_so_far[rows - self.fresh]
        short = (issues + 1 < model.history)[:, None, None]
        status = np.select([~self.seen, stale, short], [3, 2, 1]).astype(np.int8)
        return Forecasts(
            grid=self.grid,
            sensors=self.sensors,
            variables=task.targets,
            issues=issues,
            point=np.maximum(point, floor),
            margins={
                f"q{q:g}": m for q, m in zip(model.calibration.quantiles, margins, strict=True)
            },
            floor=floor,
            status=status[:, None],
            actual=self.readings[rows[:, None] + np.arange(1, task.horizon + 1)],
        )


def _check_known_ahead(model: FittedModel, network: SensorNetwork, position: int) -> None:
    task = model.task
    ahead = network.readings(task.known, position + 1, position + 1 + task.horizon)
    for step, variable in np.argwhere(np.isnan(ahead).all(axis=1))[:1]:
        raise StgnnError(
            f'The known-ahead variable "{task.known[variable]}" has no value for '
            f"{network.grid.label(position + 1 + step)}. Add rows for it up to "
            f"{network.grid.label(position + task.horizon)}, with the target left blank."
        )
