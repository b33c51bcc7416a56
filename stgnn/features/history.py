"""Reading only the rows of a network that some inputs depend on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stgnn.network.network import SensorNetwork


class History:
    """Scattered rows of a network, each read once, for sensors by their ids."""

    def __init__(
        self, network: SensorNetwork, sensors: pd.Index, names: Sequence[str], wanted: np.ndarray
    ) -> None:
        self.positions = distinct(wanted)
        columns = network.sensors.index.get_indexer(sensors)
        self.values = network.readings_at(names, self.positions, columns)
        """(position, sensor, variable)."""

    def at(self, positions: np.ndarray) -> np.ndarray:
        return self.values[self.positions.searchsorted(positions)]

    def latest(self, positions: np.ndarray, limit: int) -> np.ndarray:
        """The reading at each position, or else the newest of the `limit` steps before it."""
        rows = self.positions.searchsorted(positions)
        latest = self.values[rows]
        gappy = np.isnan(latest).any(axis=0)
        if gappy.any():
            first = self.positions.searchsorted(positions.min() - limit)
            values = self.values[first : rows.max() + 1, gappy]
            heard = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
            heard = np.maximum.accumulate(heard, axis=0)[rows - first]
            fresh = positions[:, None] - self.positions[first + heard] <= limit
            latest[:, gappy] = np.where(fresh, np.take_along_axis(values, heard, 0), np.nan)
        return latest


def around(positions: np.ndarray, before: int, after: int) -> np.ndarray:
    """All positions from `before` steps before any of the given ones to `after` steps after it."""
    first = positions.min() - before
    edges = np.zeros(positions.max() + after + 2 - first, dtype=int)
    np.add.at(edges, positions - before - first, 1)
    np.add.at(edges, positions + after + 1 - first, -1)
    return first + np.flatnonzero(edges.cumsum())


def distinct(positions: np.ndarray) -> np.ndarray:
    """In order. Positions lie close together, so this needs no sort."""
    first = positions.min()
    return first + np.flatnonzero(np.bincount(positions.ravel() - first))
