"""A working folder with one of everything that stgnn writes, and a command that changes each."""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import stgnn
from tests.synthetic import daily_pattern, fit, network_of

READINGS = network_of(daily_pattern(24 * 8, 3)).dataset["value"].to_pandas()
NETWORK = stgnn.read(READINGS[:-24])


def train(out="model", network=NETWORK, **options):
    forecaster = stgnn.Forecaster("gcrn", horizon=2, window=4, batch_size=4)
    return forecaster.fit(network, max_steps=4, out=out, track=False, **options)


def train_until_a_power_cut(**options):
    def power_cut(event):
        if "catching up" in event.stage:
            raise MemoryError

    with pytest.raises(MemoryError):
        train(listeners=[power_cut], **options)


def build():
    stgnn.save(NETWORK, "network")
    fit(NETWORK, "ridge", test_from="2024-03-07").save("model")
    stgnn.batch("model", "network", "batch", every=5)
    for ending in ("csv", "parquet", "nc"):
        stgnn.forecast(
            "model", "network", at="2024-03-07", out=f"table.{ending}", archive="archive"
        )


def stored_readings():
    return stgnn.read("network").dataset["value"].to_pandas()


def models_forecast():
    return stgnn.Forecaster.load("model").forecast(NETWORK)


def rows_of(folder):
    parts = [pd.read_parquet(path) for path in sorted(Path(folder).glob("*.parquet"))]
    return pd.concat(parts) if parts else pd.DataFrame()


def netcdf_rows():
    return xr.load_dataset("table.nc", decode_times=False).to_dataframe()


def backtest(out):
    return lambda: stgnn.Forecaster.load("model").backtest("network", out=out)


# What each command writes, the command, and what a user then finds there.
COMMANDS = {
    "ingest": ("network", lambda: stgnn.save(stgnn.read(-READINGS), "network"), stored_readings),
    "append": ("network", lambda: stgnn.append("network", READINGS[-30:]), stored_readings),
    "train": ("model", train, models_forecast),
    "batch": (
        "batch",
        lambda: stgnn.batch("model", "network", "batch", every=3),
        lambda: rows_of("batch"),
    ),
    "archive": (
        "archive",
        lambda: stgnn.forecast("model", "network", at="2024-03-07 01:00", archive="archive"),
        lambda: rows_of("archive"),
    ),
    "csv": ("table.csv", backtest("table.csv"), lambda: pd.read_csv("table.csv")),
    "parquet": (
        "table.parquet",
        backtest("table.parquet"),
        lambda: pd.read_parquet("table.parquet"),
    ),
    "netcdf": ("table.nc", backtest("table.nc"), netcdf_rows),
}


def files_here():
    return {path for path in Path().rglob("*") if path.is_file()}
