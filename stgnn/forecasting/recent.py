"""The plain readings around some issue times, for statuses, fallbacks, intervals and scores."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch

from stgnn.features.history import History, distinct
from stgnn.features.scaling import Scaler
from stgnn.features.task import Task
from stgnn.forecasting.intervals import Situation
from stgnn.network.grid import DAY
from stgnn.network.network import SensorNetwork

FRESH_STEPS, FRESH_TIME = 3, pd.Timedelta("1h")
VALUES_AT_ONCE = 500_000
USUAL_CHANGE = 0.2
"""In scaled units, for a period that has no two readings to compare."""


class Recent:
    """Arrays are (issue, step, sensor, variable), with one step where it makes no difference."""

    def __init__(
        self,
        network: SensorNetwork,
        task: Task,
        sensors: pd.Index,
        issues: np.ndarray,
        history: int,
    ) -> None:
        """It answers for any of `issues`."""
        self._network, self.task, self._sensors = network, task, sensors
        self._issues, duration = distinct(issues), network.grid.duration
        periods = [round(it.period) for it in task.rhythms if 2 * it.period <= history]
        self._lag = max(periods, default=max(1, min(task.horizon, history - task.window)))
        self._memory = max(1, min(max(self._lag, 4 * task.window), history - self._lag))
        # A day lets a new sensor's last reading bridge a night without any.
        self._reach = min(history, max(task.window, int(DAY / duration)))
        self._fresh = min(task.window, max(FRESH_STEPS, int(FRESH_TIME / duration)))
        span = np.arange(self._issues[0] - self._reach, self._issues[-1] + task.horizon + 1)
        self._history = History(network, sensors, task.targets, span)

    def latest(self, issues: np.ndarray) -> np.ndarray:
        return self._latest[self._issues.searchsorted(issues), None]

    def stale(self, issues: np.ndarray) -> np.ndarray:
        fresh = self._history.at(issues[:, None] - np.arange(self._fresh))
        return np.isnan(fresh).all(axis=1, keepdims=True)

    def actual(self, issues: np.ndarray) -> np.ndarray:
        return self._history.at(self._ahead(issues))

    def hours(self, issues: np.ndarray) -> np.ndarray:
        """(issue, step): the local hour of each valid time."""
        grid, ahead = self._network.grid, self._ahead(issues)
        return grid.wall_clock(grid.times(ahead.ravel())).hour.to_numpy().reshape(ahead.shape)

    def situation(self, issues: np.ndarray, forecast: np.ndarray, scaler: Scaler) -> Situation:
        rows, scaled = self._issues.searchsorted(issues), scaler.apply(forecast)
        changes = [
            np.nan_to_num(change[rows, None] / scaler.scale, nan=USUAL_CHANGE).astype(np.float32)
            for change in self._changes
        ]
        changes.append(np.fmax(np.abs(scaled - scaler.apply(self.latest(issues))), 0))
        return Situation.read(scaled, changes, self.stale(issues), self.hours(issues))

    @cached_property
    def _latest(self) -> np.ndarray:
        return self._history.latest(self._issues, self._reach)

    @cached_property
    def _changes(self) -> list[np.ndarray]:
        """Of late from step to step and from season to season, and the latter over a long time."""
        window = self.task.window
        return [
            *self._mean_changes(1, window),
            *self._mean_changes(self._lag, window, self._memory),
        ]

    def _mean_changes(self, lag: int, *lengths: int) -> list[np.ndarray]:
        """The mean absolute change over `lag` steps, in the last `length` steps to each issue."""
        network, targets, stops = self._network, self.task.targets, self._issues + 1
        columns = network.sensors.index.get_indexer(self._sensors)
        bounds = distinct(stops - np.array([0, *lengths])[:, None])
        # The sum and the count between each bound and the one before.
        sums = torch.zeros(2, len(bounds), len(columns), len(targets), dtype=torch.float64)
        size = max(1, VALUES_AT_ONCE // (len(columns) * len(targets)))
        for start in range(max(bounds[0], lag), bounds[-1], size):
            stop = min(start + size, bounds[-1])
            now, before = (
                network.readings(targets, start - n, stop - n, columns) for n in (0, lag)
            )
            change = torch.from_numpy(now).sub_(torch.from_numpy(before)).abs_()
            between = torch.from_numpy(bounds.searchsorted(np.arange(start, stop), "right"))
            sums[1].index_add_(0, between, change.ge(0).double())
            sums[0].index_add_(0, between, change.nan_to_num_())
        running = sums.cumsum_(1)
        last = running[:, bounds.searchsorted(stops)]
        spans = (last - running[:, bounds.searchsorted(stops - length)] for length in lengths)
        return [(total / count).numpy() for total, count in spans]

    def _ahead(self, issues: np.ndarray) -> np.ndarray:
        return issues[:, None] + np.arange(1, self.task.horizon + 1)
