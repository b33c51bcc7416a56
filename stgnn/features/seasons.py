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
SAMPLE_READINGS = 2_000_000
PROFILE_CHUNK = 500_000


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
    sample = readings[:, :: max(1, readings.size // SAMPLE_READINGS)]
    quarter = max(1, period // 4)
    direction = np.sign(sample[quarter:] - sample[:-quarter])
    agreement = direction[period:] * direction[:-period]
    moved = np.nansum(np.abs(agreement), axis=(0, 1))
    return float((np.nansum(agreement, axis=(0, 1)) / moved.clip(1)).max())


class Profile(NamedTuple):
    mean: np.ndarray
    median: np.ndarray
    coverage: np.ndarray
    """The share of the cycles that had a reading on the same kind of day."""


class Lookback:
    """Earlier readings for the last `count` rows of `values`, (time, sensor, variable).

    It never looks less than `horizon` steps back, so a row ahead of an issue time sees nothing
    after it. Cycles follow the local clock over a clock change.
    """

    def __init__(
        self, values: np.ndarray, offset: np.ndarray, day_off: np.ndarray, count: int, horizon: int
    ) -> None:
        """`offset` is each row's offset from UTC in steps, and `day_off` its kind of day."""
        self.values, self.offset, self.day_off, self.horizon = values, offset, day_off, horizon
        self.rows = np.arange(len(values) - count, len(values))

    def lagged(self, season: Season, count: int) -> list[np.ndarray]:
        """The readings one cycle earlier, two cycles earlier, and so on."""
        return [self.values[self._earlier(lag)] for lag in season.lags(self.horizon, count)]

    def profile(self, season: Season) -> Profile:
        """What earlier cycles read, on days of the same kind if there are any."""
        earlier = np.stack([self._earlier(lag) for lag in season.lags(self.horizon, season.cycles)])
        alike = (self.day_off[earlier] == self.day_off[self.rows]) | (season.name == "year")
        chunk = max(1, PROFILE_CHUNK // (season.cycles * self.values[0].size))
        parts = [
            self._summarise(earlier[:, start : start + chunk], alike[:, start : start + chunk])
            for start in range(0, len(self.rows), chunk)
        ]
        return Profile(*map(np.concatenate, zip(*parts, strict=True)))

    def _summarise(self, earlier: np.ndarray, alike: np.ndarray) -> Profile:
        values = self.values[earlier]
        observed = ~np.isnan(values)
        used = observed & alike[..., None, None]
        count = used.sum(axis=0, dtype=np.int16)
        share = count / np.float32(len(values))
        used |= observed & (count == 0)
        count = used.sum(axis=0, dtype=np.int16)
        mean = np.where(used, values, 0).sum(axis=0) / np.where(count, count, np.float32("nan"))
        ordered = np.sort(np.moveaxis(np.where(used, values, np.inf), 0, -1))
        middle = np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2], -1), -1)
        return Profile(mean, np.where(count, (middle[..., 0] + middle[..., 1]) / 2, mean), share)

    def _earlier(self, lag: int) -> np.ndarray:
        rows = self.rows - lag
        rows += np.rint(self.offset[self.rows] - self.offset[rows]).astype(int)
        return np.clip(rows, 0, self.rows - self.horizon)
