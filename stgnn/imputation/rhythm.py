"""What each sensor usually reads at each time of the week."""

import math

import numpy as np
import pandas as pd

from stgnn.network.grid import DAY, TimeGrid

SHORTEST_SLOT = pd.Timedelta(minutes=5)
WEEKS_TO_SHOW_A_CLOSURE = 3
SELDOM = 0.2
"""Of how often the best-read time of the week has a reading."""
DOUBTS = (2, 4, 8)
"""Readings of 0 that join each mean: by time of day, by that and weekend, by time of week."""


class Week:
    """Divides the local week into slots."""

    def __init__(self, grid: TimeGrid) -> None:
        self.grid, self.slot = grid, min(max(grid.duration, SHORTEST_SLOT), DAY)
        self.per_day = math.ceil(DAY / self.slot)
        day, time = np.divmod(np.arange(7 * self.per_day), self.per_day)
        self._groupings = time, time + self.per_day * (day >= 5), time + self.per_day * day

    def slots(self, positions: np.ndarray) -> np.ndarray:
        local = self.grid.wall_clock(self.grid.times(positions))
        time = (local - local.normalize()) // self.slot
        return np.asarray(local.day_of_week * self.per_day + time)

    def closed(self, reporting: np.ndarray) -> np.ndarray:
        """The steps at a time of the week that keeps coming round, and is seldom read.

        A few stray readings at night are too few to learn the night from.
        """
        slots = self.slots(np.arange(len(reporting)))
        steps = np.bincount(slots)
        weeks = steps * min(1, self.grid.duration / self.slot)
        share = np.bincount(slots, reporting) / steps.clip(1)
        return ((share <= SELDOM * share.max()) & (weeks >= WEEKS_TO_SHOW_A_CLOSURE))[slots]

    def profile(self, values: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One sensor's usual value in each slot, and at each step without that step's reading.

        `values` have a mean of 0. A regression would trust a profile that held its own target.
        """
        observed = ~np.isnan(values)
        by_slot, by_step = np.zeros(7 * self.per_day), np.zeros(len(values))
        for grouping, doubt in zip(self._groupings, DOUBTS, strict=True):
            group, rest = grouping[slots], np.where(observed, values - by_step, 0)
            total = np.bincount(group, rest, len(by_slot))
            count = np.bincount(group, observed, len(by_slot)) + doubt
            by_slot += (total / count)[grouping]
            by_step += (total[group] - rest) / (count[group] - observed)
        return by_slot, by_step
