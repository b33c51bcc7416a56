"""Windows, cut on demand from series that are held once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from stgnn.features.graph import GraphSpan
from stgnn.features.task import Task
from stgnn.graphs.graph import GraphSequence


@dataclass(frozen=True)
class Windows:
    """Scaled series from grid position `start` on. `Batch` describes each."""

    task: Task
    start: int
    readings: np.ndarray
    ahead: np.ndarray
    usual: np.ndarray
    """What stands in for a target that has been missing for long."""
    actual: np.ndarray
    time_of_day: np.ndarray
    weekday: np.ndarray
    calendar: np.ndarray
    graphs: GraphSpan

    def batch(self, issues: np.ndarray) -> "Batch":
        return Batch(self, issues)


class Batch:
    """Some windows. Tensors are (sensors, batch, time, channels), scaled, and cut on demand."""

    def __init__(self, windows: Windows, issues: np.ndarray) -> None:
        self._windows, self._rows = windows, np.asarray(issues) - windows.start
        self.task = windows.task

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def readings(self) -> Tensor:
        """Over the window: targets and past-only variables, gaps filled, then their masks."""
        return self._cut(self._windows.readings, 1 - self.task.window, self.task.window)

    @property
    def values(self) -> Tensor:
        """Over the window: the targets alone."""
        return self.readings[..., : len(self.task.targets)]

    @property
    def usual(self) -> Tensor:
        """Over the window: the targets' profile, or 0, their mean, if there is none."""
        return self._cut(self._windows.usual, 1 - self.task.window, self.task.window)

    @cached_property
    def behind(self) -> Tensor:
        """Over the window: the channels of `ahead`."""
        return self._cut(self._windows.ahead, 1 - self.task.window, self.task.window)

    @cached_property
    def ahead(self) -> Tensor:
        """Over the horizon: lags, profiles, coverage, known-ahead variables, masks, holidays."""
        return self._cut(self._windows.ahead, 1, self.task.horizon)

    def seasonal(self, channels: int) -> Tensor:
        """The first lags and profiles of `ahead`, as (sensors, batch, horizon, channel, target)."""
        targets = len(self.task.targets)
        return self.ahead[..., : channels * targets].unflatten(-1, (channels, targets))

    @cached_property
    def actual(self) -> Tensor:
        """Over the horizon: what happened, NaN where there is no reading. Only for training."""
        return self._cut(self._windows.actual, 1, self.task.horizon)

    @property
    def time_of_day(self) -> Tensor:
        """(batch, window)."""
        return torch.from_numpy(self._windows.time_of_day[self._window_rows])

    @property
    def time_of_day_ahead(self) -> Tensor:
        """(batch, horizon)."""
        rows = self._rows[:, None] + np.arange(1, self.task.horizon + 1)
        return torch.from_numpy(self._windows.time_of_day[rows])

    @property
    def weekday(self) -> Tensor:
        """(batch, window), from 0 for Monday."""
        return torch.from_numpy(self._windows.weekday[self._window_rows])

    @property
    def calendar(self) -> Tensor:
        """(batch, channels), at the issue time."""
        return torch.from_numpy(self._windows.calendar[self._rows])

    @cached_property
    def graphs(self) -> GraphSequence:
        return self._windows.graphs.sequence(self._window_rows)

    @property
    def _window_rows(self) -> np.ndarray:
        return self._rows[:, None] + np.arange(1 - self.task.window, 1)

    def _cut(self, series: np.ndarray, offset: int, steps: int) -> Tensor:
        rows = self._rows[:, None] + np.arange(offset, offset + steps)
        return torch.from_numpy(series.take(rows, axis=1))
