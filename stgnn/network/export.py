"""A network's readings as a long table."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork
from stgnn.tables import table_writer

PART_ROWS = 500_000


def export(network: SensorNetwork, path: Path | str) -> int:
    """Write `sensor_id, time` and a column for each variable. Returns the number of rows.

    Every sensor has a row at every step, blank where it has no reading.
    """
    names = [*network.variables("target"), *network.variables("past"), *network.variables("known")]
    ids = network.sensors.index
    part_steps = max(1, PART_ROWS // len(ids))
    with table_writer(path) as write:
        for start in range(0, max(network.steps, 1), part_steps):
            stop = min(start + part_steps, network.steps)
            values = np.moveaxis(network.readings(names, start, stop), -1, 0)
            write(long_table(network.grid, ids, start, dict(zip(names, values, strict=True))))
    return network.steps * len(ids)


def long_table(
    grid: TimeGrid, ids: pd.Index, start: int, columns: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Columns are (time, sensor) from position `start`, or (time, 1) for the whole network."""
    steps = len(next(iter(columns.values())))
    keys = {
        "sensor_id": pd.Categorical.from_codes(np.tile(np.arange(len(ids)), steps), ids),
        "time": grid.shown(grid.times(start + np.arange(steps))).repeat(len(ids)),
    }
    shape = steps, len(ids)
    return pd.DataFrame(
        keys | {name: np.broadcast_to(it, shape).ravel() for name, it in columns.items()}
    )
