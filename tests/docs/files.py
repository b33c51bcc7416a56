"""The files that the examples name: a workspace in use, and raw data of each kind."""

import io
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

import stgnn
from tests.synthetic import daily_pattern

IDS = ["007", "008", "A12", "2 High Street", *(f"s{number}" for number in range(14))]
FEW = IDS[:4]


def write_files():
    """In the working folder. The readings lie around the times that the examples name."""
    year = pd.DataFrame(daily_pattern(366 * 24, len(IDS)), columns=IDS).round(1)
    year.index = pd.date_range("2024-01-01", periods=len(year), freq="h", name="time")
    places = np.random.default_rng(0).normal([52.5, 13.4], 0.01, (len(IDS), 2))
    sensors = pd.DataFrame(places, pd.Index(IDS, name="sensor_id"), ["latitude", "longitude"])
    march = year.loc["2024-03-01":"2024-03-14"]
    _write_workspace(pd.concat([march, year.loc["2024-12-08":"2024-12-13"]]), sensors)
    small = march[FEW]
    for name in ("readings", "speed", "flow", "counts", "counts/march", "exports/a"):
        _write(small, f"{name}.csv")
    for name in ("history", "latest", "new", "exports/b"):
        _write(march, f"{name}.csv")
    small.to_csv("readings.csv.gz")
    _write(small.iloc[:, :2].set_axis(["temperature", "rain"], axis=1), "weather.csv")
    for name in ("sensors", "counts/locations"):
        _write(sensors, f"{name}.csv")
    _write_benchmarks(small.fillna(0), sensors)


def _write(table, name, **options):
    Path(name).parent.mkdir(exist_ok=True)
    table.to_csv(name, **options)


def _write_workspace(readings, sensors):
    network = stgnn.read(readings, sensors=sensors.reset_index(), target="speed")
    for name in ("network", "roads"):
        stgnn.save(network, name)
    model = stgnn.Forecaster("graph-wavenet", horizon=3)
    model.fit(network, test_from="2024-09-01", max_steps=4, out="model", register="sensors")
    stgnn.register("model", "roads")
    stgnn.forecast(model, network, at="2024-12-12", archive="archive")
    stgnn.batch(model, "network", "forecasts")


def _write_benchmarks(readings, sensors):
    values, matrix = readings.to_numpy(), np.eye(len(FEW), k=1) / 2
    for name in ("metr-la.h5", "pems-bay.h5"):
        with h5py.File(name, "w") as file:  # As pandas lays it out, which would need PyTables.
            group = file.create_group("df")
            group.attrs["nblocks"] = 1
            group["axis0"] = group["block0_items"] = np.array(FEW, "S")
            group["axis1"] = readings.index.as_unit("ns").asi8
            group["axis1"].attrs["kind"] = np.bytes_("datetime64")
            group["block0_values"] = values
            group["axis0"].attrs["kind"] = group["block0_items"].attrs["kind"] = np.bytes_("string")
    Path("adj_mx.pkl").write_bytes(pickle.dumps([FEW, {}, matrix]))
    loops = "".join(f"{sensor},{sensor},0\n" for sensor in FEW)
    Path("distances_bay_2017.csv").write_text(f"{loops}007,008,410\n008,A12,950\n")
    _write(sensors, "graph_sensor_locations_bay.csv", header=False)
    np.savez("PEMS04.npz", data=np.stack([values] * 3, axis=-1))
    Path("PEMS04.csv").write_text("from,to,cost\n0,1,310.6\n1,3,95.2\n")
    np.savetxt("matrix.csv", matrix, delimiter=",")
    np.savetxt("values.csv", values, delimiter=",")


def lengthened(sample):
    """A page's one row of readings, repeated for each hour of two days."""
    row = pd.read_csv(io.StringIO(sample), dtype=str)
    rows = pd.concat([row] * 48)
    rows[row.columns[0]] = pd.date_range(row.iloc[0, 0], periods=len(rows), freq="h")
    return rows.to_csv(index=False)
