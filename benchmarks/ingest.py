"""Time `stgnn ingest` on a long CSV beside pandas, and the work on a stored network.

    python benchmarks/ingest.py [--rows 2000000 20000000] [--stored 2000x365 10000x91]

`--stored` gives the sensors and days of networks to generate, or folders from roads.py to copy.
Each figure is from a new process. The times of a stored network leave out the imports.
"""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from processes import python

SENSORS = 2_000
ROADS = Path(__file__).with_name("roads.py")

# Each runs in a process of its own, since a child's peak memory starts from its parent's.
WRITE_CSV = """
import sys, numpy as np, pandas as pd
from stgnn.tables import table_writer
path, sensors, steps = sys.argv[1], *map(int, sys.argv[2:])
random, ids = np.random.default_rng(0), [f"S{n:05}" for n in range(sensors)]
times = pd.date_range("2024-01-01", periods=steps, freq="5min")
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
TASK = """
import sys, time, dataclasses, numpy as np, pandas as pd, scipy.spatial, scipy.sparse.csgraph
from stgnn import append, export, inspect, read
from stgnn.graphs.recipe import GraphRecipe
folder, scratch = sys.argv[1:]
network = read(folder)
steps, ids = network.steps, network.sensors.index
cluster = np.random.default_rng(0).permutation(len(ids))[:250]
row = pd.DataFrame({{"sensor_id": ids, "time": network.grid.label(steps), "speed": 50.0}})
row.to_csv(f"{{scratch}}/row.csv", index=False)
def build(name):
    dataclasses.replace(network, recipe=GraphRecipe(builder=name)).edge_list()
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
TASKS = {
    "Open it and read the last day": "read(folder).readings(['speed'], steps - 288, steps)",
    "Read all steps of 250 sensors": "network.readings(['speed'], 0, steps, cluster)",
    "The health report": "inspect(network)",
    "Export a week as Parquet": "export(network.before(7 * 288), f'{scratch}/week.parquet')",
    **{f"Build `{name}`": f"build('{name}')" for name in ("nearest", "gaussian", "correlation")},
    "Append one step from a CSV": "append(folder, f'{scratch}/row.csv')",
}


def time_ingest(rows: int, scratch: Path) -> None:
    csv = scratch / "readings.csv"
    python("-c", WRITE_CSV, csv, SENSORS, rows // SENSORS)
    ours = python("-m", "stgnn", "ingest", csv, "--out", scratch / "network")
    theirs = python("-c", PANDAS, csv)
    slower, larger = ours.seconds / theirs.seconds, ours.megabytes / theirs.megabytes
    print(
        f"{rows:,} rows: stgnn {ours}; pandas {theirs}; "
        f"{slower:.2f}x the time, {larger:.2f}x the memory",
        flush=True,
    )


def time_store(given: str, scratch: Path) -> None:
    network = scratch / "network"
    if size := re.fullmatch(r"(\d+)x(\d+)", given):
        python(ROADS, "--sensors", size[1], "--days", size[2], "--out", network)
    else:
        shutil.copytree(given, network)
    for title, statement in TASKS.items():
        outcome = python("-c", TASK.format(statement), network, scratch)
        seconds = float(outcome.output.splitlines()[-1])
        print(f"{given}: {title}: {seconds:.3f} s, {outcome.megabytes:,.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[2_000_000, 20_000_000])
    parser.add_argument("--stored", nargs="*", default=["2000x365", "10000x91"])
    options = parser.parse_args()
    for timing, cases in [(time_ingest, options.rows), (time_store, options.stored)]:
        for case in cases:
            with tempfile.TemporaryDirectory() as scratch:
                timing(case, Path(scratch))


if __name__ == "__main__":
    main()
