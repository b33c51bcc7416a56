"""A network's readings as a long table."""

from pathlib import Path

import numpy as np
import pandas as pd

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
            times = network.grid.shown(network.grid.times(np.arange(start, stop)))
            keys = {
                "sensor_id": pd.Categorical.from_codes(np.tile(range(len(ids)), len(times)), ids),
                "time": times.repeat(len(ids)),
            }
            values = network.readings(names, start, stop).reshape(-1, len(names))
            write(pd.DataFrame(keys | dict(zip(names, values.T, strict=True))))
    return network.steps * len(ids)
