"""Any network, written in any layout and dialect, reads back equal."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

from stgnn.ingest.read import read, read_like
from stgnn.network.export import export
from stgnn.network.store import open_network, save
from tests.ingest.helpers import assert_same

IDS = [
    "007",
    "7",
    "NA",
    "null",
    "1e3",
    "Straße 5",
    "a,b",
    "x;y",
    'say "hi"',
    "2.50",
    "#4",
    "O'Hare",
]
STEPS = {"5min": "5min", "1h": "1h", "D": "1D", "W": "7D", "MS": "1MS"}


class Case:
    """A random network, and a random way to write it."""

    def __init__(self, seed, folder):
        self.random, self.folder = np.random.default_rng(seed), folder
        self.zone = self.pick(None, "UTC", "Europe/Berlin", "America/New_York")
        self.frequency = self.pick(*STEPS)
        start = self.pick("2024-03-30 20:00", "2024-10-26 20:00", "1999-12-31 09:30")
        self.times = pd.date_range(
            start, periods=self.pick(8, 40), freq=self.frequency, tz=self.zone
        )
        self.ids = sorted(map(str, self.random.choice(IDS, self.pick(1, 2, 5), replace=False)))
        self.names = self.pick(["speed"], ["flow", "speed"])
        shape = (len(self.times), len(self.ids), len(self.names))
        self.values = (self.random.normal(size=shape) * self.pick(1, 5000)).round(self.pick(1, 2))
        self.values[2:-1][self.random.random(shape)[2:-1] < 0.2] = np.nan
        self.options = {"timezone": self.zone, "target": self.names}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def frames(self, layout):
        index = pd.MultiIndex.from_product([self.times, self.ids], names=["time", "sensor_id"])
        long = pd.DataFrame(self.values.reshape(len(index), -1), index, self.names).reset_index()
        if layout == "long":
            return {"all": long.dropna(subset=self.names, how="all")}
        if layout == "variable column":
            return {"all": long.melt(["time", "sensor_id"], var_name="parameter").dropna()}
        if layout == "in parts":
            return {"early": long[: len(long) // 2 + 1], "late": long[len(long) // 2 - 1 :]}
        if layout == "by sensor":
            self.options["sensor_from"] = "{sensor}/*"
            return {
                f"{id}/data": rows.drop(columns="sensor_id")
                for id, rows in long.groupby("sensor_id")
            }
        by_time = long.set_index(["time", "sensor_id"])
        return {name: by_time[name].unstack().reset_index() for name in self.names}

    def write(self, layout, format):
        for name, frame in self.frames(layout).items():
            frame = frame.sample(frac=1, random_state=self.random)
            frame = frame[self.random.permutation(frame.columns)]
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            getattr(self, format)(frame, path)

    def parquet(self, frame, path):
        frame.to_parquet(f"{path}.parquet", index=False)

    def xlsx(self, frame, path):
        book = openpyxl.Workbook()
        frame = frame.assign(time=frame["time"].astype(str)) if self.zone else frame
        for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy()]:
            book.active.append(list(row))
        book.save(f"{path}.xlsx")

    def text(self, frame, path):
        separator, decimal = self.pick((",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","))
        thousands, blank = (
            self.pick("", "\xa0", ".,".replace(decimal, "")),
            self.pick("", "NA", "-"),
        )
        day_first, spelling = self.pick(
            (None, "%Y-%m-%dT%H:%M:%S"), (True, "%d/%m/%Y %H:%M"), (None, "%d %b %Y %I:%M %p")
        )
        self.options["day_first"] = self.options.get("day_first") or day_first

        def cell(value):
            if isinstance(value, pd.Timestamp):
                return value.strftime(spelling + "%z")
            if isinstance(value, float):
                marks = {ord(","): thousands, ord("."): decimal}
                return blank if np.isnan(value) else f"{value:,}".translate(marks)
            return value

        content = io.StringIO(newline="")
        quoting, end = self.pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), self.pick("\n", "\r\n")
        writer = csv.writer(content, delimiter=separator, quoting=quoting, lineterminator=end)
        writer.writerows(self.pick([], [["Report of readings"], []]))
        writer.writerows([list(frame), *(map(cell, row) for row in frame.itertuples(index=False))])
        encoded = content.getvalue().encode(self.pick("utf-8", "utf-8-sig", "utf-16", "latin-1"))
        ending, pack = self.pick((".csv", bytes), (".csv.gz", gzip.compress))
        path.with_name(path.name + ending).write_bytes(pack(encoded))

    def dataset(self):
        utc = self.times.tz_convert(None) if self.zone else self.times
        layers = {name: (("time", "id"), self.values[..., n]) for n, name in enumerate(self.names)}
        return xr.Dataset(layers, {"time": utc, "id": self.ids})

    def check(self, network):
        assert list(network.sensors.index) == self.ids
        assert (network.grid.step, network.grid.timezone) == (STEPS[self.frequency], self.zone)
        assert list(network.grid.shown(network.dataset["time"])) == list(self.times)
        np.testing.assert_array_equal(network.readings(self.names, 0, network.steps), self.values)


LAYOUTS = ["wide", "long", "variable column", "in parts", "by sensor"]
FORMATS = ["text", "text", "text", "text", "parquet", "xlsx"]


@pytest.mark.parametrize("seed", range(120))
def test_a_table_of_any_layout_and_dialect_reads_back_equal(seed, tmp_path):
    case = Case(seed, tmp_path)
    case.write(LAYOUTS[seed % len(LAYOUTS)], FORMATS[seed % len(FORMATS)])
    case.check(read(tmp_path, **case.options))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore::Warning:zarr")
def test_station_arrays_read_back_equal(seed, tmp_path):
    case = Case(seed, tmp_path)
    dataset = case.dataset().isel(id=case.random.permutation(len(case.ids))).transpose()
    dataset.to_netcdf(tmp_path / "a.nc") if seed % 2 else dataset.to_zarr(tmp_path / "a.zarr")
    case.check(read(tmp_path, **case.options))


@pytest.mark.parametrize("seed", range(18))
def test_a_stored_and_exported_network_reads_back_equal(seed, tmp_path):
    case = Case(seed, tmp_path / "files")
    case.write(LAYOUTS[seed % len(LAYOUTS)], "text")
    save(read(case.folder, **case.options), tmp_path / "network")
    case.check(stored := open_network(tmp_path / "network"))
    export(stored, path := tmp_path / f"export.{['csv', 'parquet', 'nc'][seed % 3]}")
    assert_same(read_like(path, stored.source), stored)
