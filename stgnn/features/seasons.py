"""What a sensor read at the same time on earlier days, weeks or years."""

import math
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from stgnn.network.grid import DAY, TimeGrid
from stgnn.settings import Settings

SeasonName = Literal["day", "week", "year"]
LENGTHS: dict[SeasonName, pd.Timedelta] = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
MOST_CYCLES = {"day": 28, "week": 8, "year": 3}
LEAST_REPETITION = 0.15
VALUES_IN_CACHE = 100_000


class Season(Settings):
    """A cycle in the readings, and how many of them a profile looks back over."""

    name: SeasonName
    period: float
    """In steps."""
    cycles: int
    repeats: bool
    """Whether the readings follow it. If not, its lags only give a model noise to memorise."""

    @property
    def settled(self) -> bool:
        """Whether training had enough cycles for a full profile."""
        return self.cycles >= MOST_CYCLES[self.name]

    def lags(self, horizon: int, count: int) -> list[int]:
        """Steps back to the `count` latest cycles that a whole horizon ahead has already seen."""
        first = math.ceil(horizon / self.period - 1e-9)
        return [round(cycle * self.period) for cycle in range(first, first + count)]


def seasons_in(readings: np.ndarray, grid: TimeGrid, horizon: int) -> tuple[Season, ...]:
    """The seasons that the step resolves, and that (time, sensor, variable) holds twice."""
    seasons = []
    for name, length in LENGTHS.items():
        period = length / grid.duration
        cycles = min(
            MOST_CYCLES[name], int(len(readings) / period) - math.ceil(horizon / period - 1e-9)
        )
        # A year of five-minute readings is too much history to ask for at every forecast.
        if cycles >= 1 and period >= 2 and (name != "year" or grid.duration >= DAY):
            repeats = _repetition(readings, round(period)) >= LEAST_REPETITION
            seasons.append(Season(name=name, period=period, cycles=cycles, repeats=repeats))
    return tuple(seasons)


def _repetition(readings: np.ndarray, period: int) -> float:
    """How alike changes over a quarter period are to those a period earlier, for the best target.

    It compares their signs, so that neither trends, spikes nor large sensors decide it.
    """
    quarter = max(1, period // 4)
    direction = np.sign(readings[quarter:] - readings[:-quarter])
    agreement = direction[period:] * direction[:-period]
    moved = np.nansum(np.abs(agreement), axis=(0, 1))
    return float((np.nansum(agreement, axis=(0, 1)) / moved.clip(1)).max())


class Profile(NamedTuple):
    mean: np.ndarray
    median: np.ndarray
    coverage: np.ndarray
    """The share of the cycles that had a reading on the same kind of day."""

    @classmethod
    def of(cls, values: np.ndarray, alike: np.ndarray) -> "Profile":
        """From (cycle, time, sensor, variable), using only the `alike` (cycle, time) if any."""
        size = max(1, VALUES_IN_CACHE // values[:, 0].size)
        parts = [
            cls._of(values[:, at : at + size], alike[:, at : at + size])
            for at in range(0, alike.shape[1], size)
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def _of(cls, values: np.ndarray, alike: np.ndarray) -> "Profile":
        observed = ~np.isnan(values)
        used = observed & alike[..., None, None]
        count = used.view(np.int8).sum(axis=0, dtype=np.int8)
        share = count / np.float32(len(values))
        if not count.all():
            used |= observed & (count == 0)
            count = used.view(np.int8).sum(axis=0, dtype=np.int8)
        values = np.where(used, values, np.float32("inf"))
        total = np.where(used, values, np.float32(0)).sum(axis=0)
        mean = total / np.where(count, count, np.float32("nan"))
        ordered, places = _sorted(values).ravel(), np.arange(count.size).reshape(count.shape)
        middle = (count - 1) // 2, count // 2
        low, high = (ordered[places + at * np.intp(count.size)] for at in middle)
        return cls(mean, np.where(count, (low + high) / 2, mean), share)


def _sorted(values: np.ndarray) -> np.ndarray:
    """Along a short first axis. Whole-array swaps are several times as fast as many tiny sorts."""
    if len(values) > MOST_CYCLES["week"]:
        return np.moveaxis(np.sort(np.moveaxis(values, 0, -1)), -1, 0)
    for turn in range(len(values)):
        first, second = values[turn % 2 : -1 : 2], values[turn % 2 + 1 :: 2]
        smaller = np.minimum(first, second)
        np.maximum(first, second, out=second)
        first[:] = smaller
    return values


class Cycles:
    """The same point of earlier seasons, for some grid positions.

    It is never less than `horizon` steps back, so a position ahead of an issue time sees nothing
    after it. Cycles follow the local clock over a clock change.
    """

    def __init__(self, grid: TimeGrid, positions: np.ndarray, horizon: int) -> None:
        self.grid, self.positions, self.horizon = grid, positions, horizon

    def earlier(self, season: Season, count: int) -> np.ndarray:
        """(cycle, position): one cycle earlier, two cycles earlier, and so on."""
        earlier = self.positions - np.array(season.lags(self.horizon, count))[:, None]
        if self.grid.timezone and not self.grid.follows_clock:
            earlier += np.rint(self._offset(self.positions) - self._offset(earlier)).astype(int)
        return np.minimum(earlier, self.positions - self.horizon)

    def _offset(self, positions: np.ndarray) -> np.ndarray:
        """From UTC, in steps."""
        times = self.grid.times(positions.ravel())
        offset = (self.grid.wall_clock(times) - times) / self.grid.duration
        return np.asarray(offset).reshape(positions.shape)
