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
    """What stands in for a target that has been missing for more than `carry` steps."""
    carry: int
    actual: np.ndarray
    time_of_day: np.ndarray
    weekday: np.ndarray
    calendar: np.ndarray
    graphs: GraphSpan

    def batch(self, issues: np.ndarray) -> "Batch":
        return Batch(self, np.asarray(issues) - self.start)

    def batch_with_outages(
        self, issues: np.ndarray, share: float, random: np.random.Generator
    ) -> "Batch":
        """A batch in which about `share` of the sensors have lately fallen silent."""
        shape = len(self.task.sensors), len(issues)
        # Most windows have few outages and some have many, as in a real network.
        silent = random.random(shape) < 3 * share * random.random(len(issues)) ** 2
        silence = silent * random.integers(1, 2 * self.task.window + 1, shape)
        return Batch(self, np.asarray(issues) - self.start, silence)


class Batch:
    """Some windows. Tensors are (sensors, batch, time, channels), scaled, and cut on demand."""

    def __init__(
        self, windows: Windows, rows: np.ndarray, silence: np.ndarray | None = None
    ) -> None:
        """`silence` is how many of the newest readings to hide, (sensors, batch)."""
        self._windows, self._rows, self._silence = windows, rows, silence
        self.task = windows.task

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def readings(self) -> Tensor:
        """Over the window: targets and past-only variables, gaps filled, then their masks."""
        readings = self._cut(self._windows.readings, 1 - self.task.window, self.task.window)
        if self._silence is not None:
            self._hide(readings.numpy(), self._silence)
        return readings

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

    def _hide(self, readings: np.ndarray, silence: np.ndarray) -> None:
        """Fill and mark the targets as the pipeline would, had the newest readings been missing."""
        windows, (sensor, sample) = self._windows, silence.nonzero()
        values = slice(len(self.task.targets))
        masks = slice(readings.shape[-1] // 2, readings.shape[-1] // 2 + values.stop)
        rows = self._window_rows[sample]
        last_heard = (self._rows[sample] - silence[sensor, sample]).clip(0)[:, None]
        age = (rows - last_heard)[..., None]
        carried = windows.readings[sensor[:, None], last_heard, values]
        filled = np.where(age <= windows.carry, carried, windows.usual[sensor[:, None], rows])
        readings[sensor, sample, :, values] = np.where(
            age > 0, filled, readings[sensor, sample, :, values]
        )
        readings[sensor, sample, :, masks] *= age <= 0

    def _cut(self, series: np.ndarray, offset: int, steps: int) -> Tensor:
        rows = self._rows[:, None] + np.arange(offset, offset + steps)
        return torch.from_numpy(series.take(rows, axis=1))
