"""Time `stgnn ingest` on a long CSV beside pandas, and the append of one step.

    python benchmarks/ingest.py [--rows 2000000 20000000] [--append-days 365]

Each figure is from a new process, start-up included, except that of the append.
"""

import argparse
import tempfile
from pathlib import Path

from processes import python

SENSORS = 2_000
STEPS_A_DAY = 288

# Each runs in a process of its own, since a child's peak memory starts from its parent's.
WRITE_CSV = """
import sys, numpy as np, pandas as pd
from stgnn.tables import table_writer
path, sensors, first, steps = sys.argv[1], *map(int, sys.argv[2:])
random, ids = np.random.default_rng(0), [f"S{n:05}" for n in range(sensors)]
times = pd.date_range("2024-01-01", periods=first + steps, freq="5min")[first:]
with table_writer(path) as write:
    for start in range(0, steps, 500):
        rows = pd.MultiIndex.from_product([times[start : start + 500], ids])
        rows = rows.swaplevel().to_frame(index=False, name=["sensor_id", "time"])
        write(rows.assign(speed=random.uniform(5, 120, len(rows)).round(1)))
"""
PANDAS = """
import sys, pandas as pd
rows = pd.read_csv(sys.argv[1], parse_dates=["time"])
rows.pivot(index="time", columns="sensor_id", values="speed")
"""
STORE = """
import sys, numpy as np, pandas as pd, xarray as xr
from stgnn.ingest.read import read
from stgnn.network.store import save
sensors, steps = map(int, sys.argv[2:])
speed = np.random.default_rng(0).random((steps, sensors), np.float32)
times = pd.date_range("2024-01-01", periods=steps, freq="5min")
labels = {"time": times, "sensor": [f"S{n:05}" for n in range(sensors)]}
save(read(xr.Dataset({"speed": (("time", "sensor"), speed)}, labels)), sys.argv[1])
"""
APPEND = """
import sys, time
from stgnn.ingest.append import append
from stgnn.network.store import open_network
start = time.perf_counter()
changes = append(*sys.argv[1:])
print(f"{time.perf_counter() - start:.2f} s after start-up, {changes.added:,} readings added")
start = time.perf_counter()
network = open_network(sys.argv[1])
network.readings(["speed"], network.steps - 288, network.steps)
print(f"Opening it and reading the last day: {time.perf_counter() - start:.3f} s")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[2_000_000, 20_000_000])
    parser.add_argument("--append-days", type=int, default=365)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        csv, network = Path(scratch, "readings.csv"), Path(scratch, "network")
        for rows in options.rows:
            python("-c", WRITE_CSV, csv, SENSORS, 0, rows // SENSORS)
            ours = python("-m", "stgnn", "ingest", csv, "--out", network)
            theirs = python("-c", PANDAS, csv)
            slower, larger = ours.seconds / theirs.seconds, ours.megabytes / theirs.megabytes
            print(
                f"{rows:,} rows: stgnn {ours}; pandas {theirs}; "
                f"{slower:.2f}x the time, {larger:.2f}x the memory",
                flush=True,
            )
        if steps := options.append_days * STEPS_A_DAY:
            python("-c", STORE, network, SENSORS, steps)
            python("-c", WRITE_CSV, csv, SENSORS, steps, 1)
            print(f"One step onto {steps:,} steps of {SENSORS:,} sensors: ", end="", flush=True)
            print(python("-c", APPEND, network, csv).output)


if __name__ == "__main__":
    main()
