"""Windows, cut on demand from series that are held once."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from stgnn.features.graph import GraphSpan
from stgnn.features.task import Task
from stgnn.graphs.graph import GraphSequence

SENSOR_WINDOWS_PER_PREDICTION = 6000


@dataclass(frozen=True)
class Windows:
    """Scaled series at some grid positions, as (sensor, position, ...). `Batch` describes each."""

    task: Task
    positions: np.ndarray
    graphs: GraphSpan
    readings: Tensor
    ahead: Tensor
    usual: Tensor
    """What stands in for a target that has been missing for long."""
    actual: Tensor
    time_of_day: Tensor
    weekday: Tensor
    calendar: Tensor

    def batch(self, issues: np.ndarray) -> "Batch":
        return Batch(self, issues)

    def to(self, device: torch.device) -> "Windows":
        moved = {name: it.to(device) for name, it in vars(self).items() if torch.is_tensor(it)}
        return replace(self, **moved)  # type: ignore[arg-type]


class Batch:
    """Some windows. Tensors are (sensors, batch, time, channels), scaled, and cut on demand."""

    def __init__(self, windows: Windows, issues: np.ndarray, cluster: Tensor | None = None) -> None:
        """`cluster` picks some of the sensors, by their positions."""
        self._windows, self._cluster = windows, cluster
        self.task, self.issues, self.device = windows.task, issues, windows.readings.device
        self._rows = windows.positions.searchsorted(issues)

    def __len__(self) -> int:
        return len(self._rows)

    def split(self, size: int) -> list[Self]:
        """Runs of `size` windows."""
        if size >= len(self):
            return [self]
        return [self._part(slice(at, at + size)) for at in range(0, len(self), size)]

    def _part(self, windows: slice) -> Self:
        part = copy(self)
        for name in vars(self).keys() & dir(type(self)):  # The cached properties.
            delattr(part, name)
        part.issues, part._rows = self.issues[windows], self._rows[windows]
        return part

    @cached_property
    def sensors(self) -> Tensor:
        """The position of each among the model's sensors."""
        if self._cluster is None:
            return torch.arange(len(self.task.sensors), device=self.device)
        return self._cluster.to(self.device)

    @cached_property
    def readings(self) -> Tensor:
        """Over the window: targets and past-only variables, gaps filled, then their masks."""
        return self._cut(self._windows.readings, 1 - self.task.window, self.task.window)

    @property
    def values(self) -> Tensor:
        """Over the window: the targets alone."""
        return self.readings[..., : len(self.task.targets)]

    @cached_property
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
        return self._windows.time_of_day[self._tensor(self._window_rows)]

    @property
    def time_of_day_ahead(self) -> Tensor:
        """(batch, horizon)."""
        rows = self._rows[:, None] + np.arange(1, self.task.horizon + 1)
        return self._windows.time_of_day[self._tensor(rows)]

    @property
    def weekday(self) -> Tensor:
        """(batch, window), from 0 for Monday."""
        return self._windows.weekday[self._tensor(self._window_rows)]

    @property
    def calendar(self) -> Tensor:
        """(batch, channels), at the issue time."""
        return self._windows.calendar[self._tensor(self._rows)]

    @cached_property
    def graphs(self) -> GraphSequence:
        return self._windows.graphs.sequence(self._window_rows, self._cluster)

    @property
    def _window_rows(self) -> np.ndarray:
        return self._rows[:, None] + np.arange(1 - self.task.window, 1)

    @cached_property
    def _places(self) -> Tensor:
        """(sensors, batch): the issue time's row in a series whose first two axes are joined."""
        return self.sensors[:, None] * len(self._windows.positions) + self._tensor(self._rows)

    def _cut(self, series: Tensor, offset: int, steps: int) -> Tensor:
        # A window is one run of memory, so each is copied whole from a view of all the runs.
        sensors, rows, channels = series.shape
        runs = series.as_strided((sensors * rows - steps + 1, steps * channels), (channels, 1))
        cut = runs.index_select(0, self._places.flatten() + offset)
        return cut.view(*self._places.shape, steps, channels)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)


def windows_at_once(sensors: int) -> int:
    """For prediction: as many as stay in the cache."""
    return max(1, SENSOR_WINDOWS_PER_PREDICTION // sensors)


def in_batches(issues: np.ndarray, sensors: int, size: int | None = None) -> list[np.ndarray]:
    """Split issue positions for prediction."""
    size = size or windows_at_once(sensors)
    return [issues[start : start + size] for start in range(0, len(issues), size)]
