"""The plain readings around some issue times, for statuses, fallbacks, intervals and scores."""

import numpy as np
import pandas as pd

from stgnn.features.pipeline import carry_forward
from stgnn.features.scaling import Scaler
from stgnn.features.task import Task, aligned
from stgnn.forecasting.intervals import Situation
from stgnn.network.grid import DAY
from stgnn.network.network import SensorNetwork

FRESH_STEPS, FRESH_TIME = 3, pd.Timedelta("1h")
USUAL_UNREST = 0.2
"""In scaled units, for a window that has no two readings in a row."""


class Recent:
    """Arrays are (issue, step, sensor, variable), with one step where it makes no difference."""

    def __init__(
        self, network: SensorNetwork, task: Task, sensors: pd.Index, issues: range, history: int
    ) -> None:
        grid, self.task = network.grid, task
        # A day lets a new sensor's last reading bridge a night without any.
        reach = min(history, max(task.window, int(DAY / grid.duration)))
        self._start, stop = issues.start - reach, issues.stop + task.horizon
        self._readings = aligned(network, sensors, task.targets, self._start, stop)
        self._latest = carry_forward(self._readings, reach)
        self._hours = grid.wall_clock(grid.times(np.arange(self._start, stop))).hour.to_numpy()
        self._fresh = min(task.window, max(FRESH_STEPS, int(FRESH_TIME / grid.duration)))

    def latest(self, issues: np.ndarray) -> np.ndarray:
        return self._latest[self._rows(issues, 0, 1)]

    def stale(self, issues: np.ndarray) -> np.ndarray:
        fresh = self._readings[self._rows(issues, 1 - self._fresh, 1)]
        return np.isnan(fresh).all(axis=1, keepdims=True)

    def actual(self, issues: np.ndarray) -> np.ndarray:
        return self._readings[self._rows(issues, 1, 1 + self.task.horizon)]

    def hours(self, issues: np.ndarray) -> np.ndarray:
        """(issue, step): the local hour of each valid time."""
        return self._hours[self._rows(issues, 1, 1 + self.task.horizon)]

    def situation(self, issues: np.ndarray, forecast: np.ndarray, scaler: Scaler) -> Situation:
        window = scaler.apply(self._readings[self._rows(issues, 1 - self.task.window, 1)])
        changes = np.abs(np.diff(window, axis=1))
        count = (~np.isnan(changes)).sum(axis=1, keepdims=True, dtype=np.float32)
        unrest = np.nansum(changes, axis=1, keepdims=True) / count.clip(1)
        scaled = scaler.apply(forecast)
        return Situation(
            forecast=scaled,
            move=np.nan_to_num(scaled - scaler.apply(self.latest(issues))),
            unrest=np.where(count > 0, unrest, USUAL_UNREST),
            stale=self.stale(issues),
            hour=self.hours(issues)[..., None, None],
        )

    def _rows(self, issues: np.ndarray, first: int, stop: int) -> np.ndarray:
        return (issues - self._start)[:, None] + np.arange(first, stop)
