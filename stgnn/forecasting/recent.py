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
USUAL_CHANGE = 0.2
"""In scaled units, for a period that has no two readings to compare."""


class Recent:
    """Arrays are (issue, step, sensor, variable), with one step where it makes no difference."""

    def __init__(
        self, network: SensorNetwork, task: Task, sensors: pd.Index, issues: range, history: int
    ) -> None:
        grid, self.task = network.grid, task
        periods = [round(it.period) for it in task.rhythms if 2 * it.period <= history]
        self._lag = max(periods, default=max(1, min(task.horizon, history - task.window)))
        self._memory = max(1, min(max(self._lag, 4 * task.window), history - self._lag))
        # A day lets a new sensor's last reading bridge a night without any.
        reach = min(history, max(task.window, int(DAY / grid.duration)))
        self._start = issues.start - max(reach, self._lag + max(self._memory, task.window))
        stop = issues.stop + task.horizon
        self._readings = aligned(network, sensors, task.targets, self._start, stop)
        self._latest = carry_forward(self._readings, reach)
        self._hours = grid.wall_clock(grid.times(np.arange(self._start, stop))).hour.to_numpy()
        self._running: dict[int, tuple[np.ndarray, np.ndarray]] = {}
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
        def mean_change(lag: int, steps: int) -> np.ndarray:
            total, count = (
                running[self._rows(issues, 0, 1)] - running[self._rows(issues, -steps, 1 - steps)]
                for running in self._running_change(lag)
            )
            return np.where(count, total / count.clip(1) / scaler.scale, USUAL_CHANGE).astype(
                np.float32
            )

        window, scaled = self.task.window, scaler.apply(forecast)
        changes = [
            mean_change(1, window),
            mean_change(self._lag, window),
            mean_change(self._lag, self._memory),
            np.nan_to_num(np.abs(scaled - scaler.apply(self.latest(issues)))),
        ]
        return Situation.read(scaled, changes, self.stale(issues), self.hours(issues))

    def _running_change(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        """The running sum and count of absolute changes over `lag` steps."""
        if lag not in self._running:
            change = np.full_like(self._readings, np.nan)
            change[lag:] = np.abs(self._readings[lag:] - self._readings[:-lag])
            self._running[lag] = np.nancumsum(change, axis=0), (~np.isnan(change)).cumsum(axis=0)
        return self._running[lag]

    def _rows(self, issues: np.ndarray, first: int, stop: int) -> np.ndarray:
        return (issues - self._start)[:, None] + np.arange(first, stop)
