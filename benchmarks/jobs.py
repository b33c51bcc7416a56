"""Time batch jobs of growing ranges, and an archive of growing age.

python benchmarks/jobs.py MODEL NETWORK [ISSUE_TIMES]...
"""

import resource
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

import stgnn


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def batches(model, network, counts, scratch):
    opened = stgnn.read(network)
    for count in counts:
        job = model, network, scratch / str(count)
        start = opened.grid.label(opened.last_reading + 1 - count)
        first, again = (seconds(stgnn.batch, *job, start=start) for _ in range(2))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count:,} issue times: {first:.1f} s, rerun {again:.2f} s, peak {peak:.0f} MB")


def archive(model, network, folder, years):
    """Empty files stand in for the old parts, since neither command may open them."""
    network = stgnn.read(network)
    first, *times = (network.grid.label(network.last_reading + n) for n in range(-89, 1))
    stgnn.forecast(model, network, at=first, archive=folder)
    end = network.grid.time(0) - pd.Timedelta("365D")
    for old in pd.date_range(end=end, periods=years * 365 * 4, freq="6h"):
        (folder / f"{old:%Y%m%dT%H%M%S}.parquet").touch()
    adding = median(seconds(stgnn.forecast, model, network, at=at, archive=folder) for at in times)
    watching = median(seconds(stgnn.monitor, model, network, folder) for _ in range(5))
    print(f"archive of {years} years: forecast and add {adding:.3f} s, monitor {watching:.3f} s")


if __name__ == "__main__":
    path, network, *counts = sys.argv[1:]
    model = stgnn.Forecaster.load(path)
    with TemporaryDirectory() as scratch:
        batches(model, network, map(int, counts), Path(scratch))
        for years in (0, 10):
            archive(model, network, Path(scratch, f"archive-{years}"), years)
