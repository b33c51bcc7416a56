"""The gaps in some readings, and straight lines across them."""

from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Unbroken stretches of steps, each of one sensor."""

    sensor: np.ndarray
    start: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> "Runs":
        sensor, edge = np.nonzero(np.diff(mask, prepend=False, append=False))
        return cls(sensor[::2], edge[::2], edge[1::2] - edge[::2])

    def where(self, keep: np.ndarray) -> "Runs":
        return Runs(self.sensor[keep], self.start[keep], self.steps[keep])

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The sensor and the step of each cell."""
        offset = self.start - (self.steps.cumsum() - self.steps)
        step = np.arange(self.steps.sum()) + offset.repeat(self.steps)
        return self.sensor.repeat(self.steps), step


class Gaps:
    """Each cell without a reading, in the order of `values[missing]`."""

    def __init__(self, missing: np.ndarray) -> None:
        self.missing, self._runs = missing, Runs.of(missing)
        _, start, steps = self._runs
        self.cells = self._runs.cells()
        stop, step = start + steps, self.cells[1]
        self._ends = start - 1, stop % missing.shape[1]
        since = np.where(start > 0, start - 1, -np.inf).repeat(steps)
        until = np.where(stop < missing.shape[1], stop, np.inf).repeat(steps)
        self._pulls = (1 / (step - since)).astype("f4"), (1 / (until - step)).astype("f4")
        self.nearness = self._pulls[0] + self._pulls[1]
        """1 / steps since a reading + 1 / steps until one: 2 in a gap of one step.

        It is the precision of a random walk that is tied down at both ends of the gap.
        """

    def across(self, values: np.ndarray) -> np.ndarray:
        """The line between each gap's ends. It is flat with one end, and 0 with none."""
        sensor, _, steps = self._runs
        before, after = (np.nan_to_num(values[sensor, end]).repeat(steps) for end in self._ends)
        share = self._pulls[1] / self.nearness.clip(np.finfo("f4").tiny)
        return before + share * (after - before)

    @property
    def lengths(self) -> np.ndarray:
        """Of the gap that each cell is in."""
        return self._runs.steps.repeat(self._runs.steps)
