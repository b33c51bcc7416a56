"""What a sensor read at the same time on earlier days, weeks or years."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from stgnn.network.grid import DAY, TimeGrid
from stgnn.settings import Settings

SeasonName = Literal["day", "week", "year"]
LENGTHS: dict[SeasonName, pd.Timedelta] = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
MOST_CYCLES = {"day": 28, "week": 4, "year": 3}
LEAST_REPETITION = 0.15
SAMPLE_READINGS = 2_000_000
OTHER_KIND_OF_DAY = 0.01
"""The weight of a weekend in a weekday's profile, and the reverse: it counts only as a stand-in."""


class Season(Settings):
    """A cycle in the readings, and how many of them a profile looks back over."""

    name: SeasonName
    period: float
    """In steps."""
    cycles: int
    repeats: bool
    """Whether the readings follow it. If not, its lags only give a model noise to memorise."""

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


class Lookback:
    """Earlier readings for the last `count` rows of `values`, (time, sensor, variable).

    It never looks less than `horizon` steps back, so a row ahead of an issue time sees nothing
    after it. Cycles follow the local clock over a clock change.
    """

    def __init__(
        self, values: np.ndarray, grid: TimeGrid, start: int, count: int, horizon: int
    ) -> None:
        self.values, self.horizon = values, horizon
        self.rows = np.arange(len(values) - count, len(values))
        times = grid.times(start + np.arange(len(values)))
        local = grid.wall_clock(times)
        self.weekend = np.asarray(local.day_of_week >= 5)
        self.offset = np.asarray((local - times) / grid.duration)

    def lagged(self, season: Season, count: int) -> list[np.ndarray]:
        """The readings one cycle earlier, two cycles earlier, and so on."""
        return [self.values[self._earlier(lag)] for lag in season.lags(self.horizon, count)]

    def profile(self, season: Season) -> tuple[np.ndarray, np.ndarray]:
        """The mean over earlier cycles, and the share of them that had a reading."""
        total = np.zeros((len(self.rows), *self.values.shape[1:]), dtype=np.float32)
        weights = np.zeros_like(total)
        for lag in season.lags(self.horizon, season.cycles):
            earlier = self._earlier(lag)
            alike = (self.weekend[earlier] == self.weekend[self.rows]) | (season.name != "day")
            values = self.values[earlier]
            weight = np.where(alike, 1, OTHER_KIND_OF_DAY).astype(np.float32)[:, None, None]
            weight = weight * ~np.isnan(values)
            total += weight * np.nan_to_num(values, copy=False)
            weights += weight
        return total / np.where(weights > 0, weights, np.nan), weights / season.cycles

    def _earlier(self, lag: int) -> np.ndarray:
        rows = self.rows - lag
        rows += np.rint(self.offset[self.rows] - self.offset[rows]).astype(int)
        return np.clip(rows, 0, self.rows - self.horizon)
