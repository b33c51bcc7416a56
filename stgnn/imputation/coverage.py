"""When each sensor of a variable was at work, found in one pass over the network."""

from functools import cached_property

import numpy as np
import pandas as pd

from stgnn.imputation.rhythm import Week
from stgnn.network.grid import DAY
from stgnn.network.network import SensorNetwork

RUN_STEPS = 1024
"""A long history is sampled and filled in whole runs of this many steps."""
SAMPLE_CELLS, FEWEST_SAMPLE_RUNS, ENOUGH_READINGS = 2**24, 3, 256
LATE_STEPS = 3


class Coverage:
    """A variable of the whole network counts as one sensor."""

    def __init__(self, network: SensorNetwork, name: str) -> None:
        self.network, self.name, self.week = network, name, Week(network.grid)
        self.per_sensor = network.dataset.variables[name].ndim == 2
        self.sensors = len(network.sensors) if self.per_sensor else 1
        self.first, self.last = np.full(self.sensors, network.steps), np.full(self.sensors, -1)
        self.low, self.high = np.full((2, self.sensors), np.nan)
        self.reporting = np.zeros(network.steps, bool)
        runs = np.split(np.arange(network.steps), range(RUN_STEPS, network.steps, RUN_STEPS))
        self.counts = np.array([self._scan(run) for run in runs])
        """(run, sensor): the number of readings."""

    def read(self, positions: np.ndarray) -> np.ndarray:
        columns = None if self.per_sensor else [0]
        return self.network.readings_at([self.name], positions, columns)[..., 0].T

    def in_service(self, positions: np.ndarray) -> np.ndarray:
        """Where a reading was to be expected."""
        start, stop = self._lifetimes
        return (start[:, None] <= positions) & (positions < stop[:, None]) & ~self.closed[positions]

    @cached_property
    def closed(self) -> np.ndarray:
        return self.week.closed(self.reporting)

    @cached_property
    def sample(self) -> np.ndarray:
        """Positions to learn from: all, or evenly spread runs and more for sensors they miss."""
        runs = np.flatnonzero(self.counts.any(axis=1))
        most = max(FEWEST_SAMPLE_RUNS, SAMPLE_CELLS // (RUN_STEPS * self.sensors))
        chosen = list(runs[:: max(1, -(-len(runs) // most))])
        wanted = self.counts.max(axis=0).clip(max=ENOUGH_READINGS)
        while len(chosen) < 2 * most and (short := self.counts[chosen].sum(axis=0) < wanted).any():
            chosen.append((self.counts[:, short] >= wanted[short]).sum(axis=1).argmax())
        return np.flatnonzero(np.isin(np.arange(self.network.steps) // RUN_STEPS, chosen))

    def _scan(self, positions: np.ndarray) -> np.ndarray:
        values = self.read(positions)
        observed = ~np.isnan(values)
        heard = observed.any(axis=1)
        self.first[heard] = np.minimum(self.first, positions[observed.argmax(axis=1)])[heard]
        self.last[heard] = positions[-1 - observed[heard, ::-1].argmax(axis=1)]
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=1))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=1))
        self.reporting[positions] = observed.any(axis=0)
        return observed.sum(axis=1)

    @cached_property
    def _lifetimes(self) -> tuple[np.ndarray, np.ndarray]:
        """The sensor table's word, or else a long silence at either end, shows a sensor absent."""
        begin, end = self.first.min(), self.last.max() + 1
        late = max(LATE_STEPS, DAY // self.network.grid.duration)
        start = np.where(self.first - begin <= late, begin, self.first)
        stop = np.where(end - self.last - 1 <= late, end, self.last + 1)
        table = self.network.sensors if self.per_sensor else pd.DataFrame()
        if "installed" in table:
            start = self._positions(table["installed"], start)
        if "retired" in table:
            stop = self._positions(table["retired"], np.full(self.sensors, end))
        return start.clip(begin), np.where(self.last < 0, 0, stop.clip(max=end))

    def _positions(self, times: pd.Series, if_blank: np.ndarray) -> np.ndarray:
        positions, stated = if_blank.copy(), times.notna().to_numpy()
        positions[stated] = self.network.grid.ceil(times[stated])
        return positions
