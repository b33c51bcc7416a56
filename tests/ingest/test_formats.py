import json
import pickle
from datetime import datetime
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

from stgnn.errors import StgnnError
from stgnn.ingest.read import read
from tests.ingest.helpers import assert_same, links, notes, times, values, wide

COUNTED = {"start": "2024-03-01", "step": "1h"}


def stations():
    return xr.Dataset(
        {
            "rain": (("station", "time"), [[0, 0, 2.5], [np.nan, 1, 0]], {"units": "mm"}),
            "code": ("station", np.array([b"07", b"02"]), {"cf_role": "timeseries_id"}),
        },
        {"time": wide(3).index, "lat": ("station", [50.0, 51.0]), "lon": ("station", [7.0, 8.0])},
    )


class Trap:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("kind", ["nc", "zarr", "object"])
@pytest.mark.filterwarnings("ignore::Warning:zarr")
def test_station_series_bring_their_ids_and_coordinates(tmp_path, kind):
    given = stations() if kind == "object" else tmp_path / f"rain.{kind}"
    if kind != "object":
        stations().to_netcdf(given) if kind == "nc" else stations().to_zarr(given, zarr_format=2)
    network = read(given)
    assert values(network, "rain") == {"02": [None, 1, 0], "07": [0, 0, 2.5]}
    assert network.sensors.loc["02"].to_dict() == {"latitude": 51, "longitude": 8}
    assert network.dataset["rain"].units == "mm"


def test_netcdf_times_are_utc():
    assert times(read(stations(), timezone="Europe/Berlin"))[0] == "2024-03-01 01:00:00+01:00"


@pytest.mark.parametrize(
    "index",
    [
        ("station", [2, 1], {"sample_dimension": "obs"}),
        ("obs", [0, 0, 1], {"instance_dimension": "station"}),
    ],
)
def test_ragged_station_series_are_read(index):
    ragged = stations().drop_dims("time").assign(rain=("obs", [1.0, 2, 3]), index=index)
    network = read(ragged.assign(time=("obs", wide(2).index[[0, 1, 1]])))
    assert values(network, "rain") == {"02": [None, 3], "07": [1, 2]}
    assert network.sensors["latitude"].tolist() == [51, 50]


def test_a_gridded_field_is_refused():
    with pytest.raises(StgnnError, match="besides time"):
        read(stations().assign(rain=stations()["rain"].expand_dims(level=2)))


def test_a_workbook_gives_its_sheets_of_data_and_not_its_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported", datetime(2024, 4, 1)])
    for day in (1, 2):
        sheet = book.create_sheet(f"Day {day}")
        for row in [
            ["Counts"],
            [],
            [None, "When", 7, "B"],
            [None, datetime(2024, 3, day), 1.234, "n/a"],
        ]:
            sheet.append(row)
        sheet.append([None, datetime(2024, 3, day, 11, 59, 59, 998_000), day, 0])
    book.save(path := tmp_path / "counts.xlsx")
    network = read(path)
    assert values(network) == {"7": [1.234, 1, 1.234, 2], "B": [None, 0, None, 0]}
    assert 'Left out the sheets "Sheet"' in notes(network)
    assert read(path, sheet="day 2").steps == 2


@pytest.mark.parametrize("name", ["counts.xls", "counts.ods"])
def test_older_and_open_workbooks_are_read_with_their_dates_and_clock_times(name):
    network = read(Path(__file__).with_name(name))
    assert values(network) == {"007": [1.234, 0, None], "Süd": [None, 7, 2500.5]}
    assert (network.grid.label(0), network.grid.step) == ("2024-03-01 23:00:00", "1h")


@pytest.mark.parametrize("unit", ["datetime64", "datetime64[us]"])
def test_pandas_hdf5_is_read_without_unpickling_its_attributes(tmp_path, unit):
    frame = wide()
    with h5py.File(path := tmp_path / "speed.h5", "w") as file:
        group = file.create_group("df")
        group.attrs["nblocks"] = 1
        group["axis0"] = group["block0_items"] = np.array([b"A", b"B"])
        group["axis1"] = frame.index.as_unit("us" if "us" in unit else "ns").asi8
        group["block0_values"] = frame.to_numpy()
        group["axis0"].attrs["kind"] = group["block0_items"].attrs["kind"] = np.bytes_("string")
        group["axis1"].attrs["kind"] = np.bytes_(unit)
        group["axis1"].attrs["freq"] = np.bytes_(pickle.dumps(Trap(tmp_path / "ran"), 0))
    assert_same(read(path), read(frame))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", range(6))
def test_the_adjacency_pickle_gives_directed_links(tmp_path, protocol):
    matrix = np.asfortranarray(np.float32([[1, 0.5], [0, 1]]))
    (path := tmp_path / "adj.pkl").write_bytes(pickle.dumps([["B", "A"], {}, matrix], protocol))
    assert links(read(wide(), edges=path)) == [("B", "A", 0.5)]


def test_no_format_runs_code_from_a_file(tmp_path):
    trap = Trap(tmp_path / "ran")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([["A"], {}, trap]))
    np.savez(tmp_path / "a.npz", data=np.array([[trap]]))
    np.save(tmp_path / "a.npy", np.array([[trap]]))
    stations().drop_vars("code").to_zarr(tmp_path / "a.zarr", zarr_format=2, consolidated=False)
    metadata = tmp_path / "a.zarr/rain/.zarray"
    metadata.write_text(
        json.dumps(json.loads(metadata.read_text()) | {"compressor": {"id": "pickle"}})
    )
    (tmp_path / "a.zarr/rain/0.0").write_bytes(pickle.dumps(trap))
    for name in ("a.pkl", "a.npz", "a.npy", "a.zarr"):
        with pytest.raises(StgnnError, match=name):
            read(tmp_path / name, **COUNTED)
    assert not (tmp_path / "ran").exists()


def test_an_array_takes_its_numbering_from_the_edge_list(tmp_path, file):
    np.savez(path := tmp_path / "traffic.npz", data=np.arange(12.0).reshape(2, 3, 2))
    options = COUNTED | {"channel": ["flow", "speed"], "target": "speed"}
    for first in (0, 1):
        edges = file(f"from,to,cost\n{first},{first + 2},90\n", "edges.csv")
        network = read(path, edges=edges, **options)
        assert values(network, "speed")[str(first + 2)] == [5, 11]
        assert links(network) == [(str(first), str(first + 2), 90)]
    with pytest.raises(StgnnError, match="--first-id"):
        read(path, edges=(edges := file("from,to,cost\n1,2,90\n", "edges.csv")), **options)
    assert list(read(path, edges=edges, first_id=1, **options).sensors.index) == ["1", "2", "3"]
    with pytest.raises(StgnnError, match="--start"):
        read(path)


def test_pandas_objects_of_any_index_are_read_and_left_unchanged():
    frame = wide(step="1D")
    long = frame.rename_axis(columns="sensor").stack().rename("value")
    for given in (long, frame.to_period(), frame.reset_index(), long.to_xarray()):
        assert_same(read(given), read(frame))
    read(frame, missing=0.5)
    pd.testing.assert_frame_equal(frame, wide(step="1D"))


def test_parquet_partitioned_by_sensor_takes_the_id_from_the_folders(tmp_path):
    long = wide().reset_index().melt("time", var_name="sensor")
    long.to_parquet(tmp_path / "all", partition_cols=["sensor"])
    (tmp_path / "all/_SUCCESS").touch()
    assert_same(read(tmp_path / "all"), read(wide()))


def test_ids_that_pandas_holds_as_floats_keep_their_digits():
    long = wide(ids=[7.0, 123456789012345.0]).reset_index().melt("time", var_name="id")
    assert list(read(long.astype({"id": float})).sensors.index) == ["123456789012345", "7"]


def test_an_empty_line_in_one_column_without_times_is_a_missing_reading(file):
    network = read(file("A\n1\n\n3\n"), start="2024-01-01", step="1h")
    assert values(network) == {"A": [1, None, 3]}


def test_a_step_given_as_a_duration_is_not_rounded():
    assert read(wide(step="1500ms"), step=pd.Timedelta("1500ms")).grid.step == "1500ms"


def test_objects_without_sensors_or_real_numbers_are_refused():
    with pytest.raises(StgnnError, match="no sensors"):
        read(read(wide()).dataset.isel(sensor=slice(0)))
    with pytest.raises(StgnnError, match="no column of numbers"):
        read(wide() * 1j)
