import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from stgnn.errors import StgnnError
from stgnn.folders import MANIFEST, SEAL
from stgnn.ingest.append import append
from stgnn.ingest.read import read
from stgnn.network import blocks, store
from stgnn.network.store import open_network, save
from tests.ingest.helpers import assert_same, links, times, values, wide


@pytest.fixture
def network():
    sensors = pd.DataFrame(
        {
            "id": ["A", "B"],
            "lanes": [2, None],
            "road": [None, "01"],
            "retired": [None, "2025-01-01"],
        }
    )
    edges = pd.DataFrame(
        {"from": ["A"], "to": ["B"], "distance": [3], "valid_from": ["2024-03-02"]}
    )
    readings = wide(40, ids=["A", "B", "rain"], zone="Asia/Tokyo")
    return read(readings, sensors=sensors, edges=edges, known="rain", neighbours=3)


@pytest.fixture
def folder(network, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_BLOCK_STEPS", 8)
    save(network, tmp_path / "network")
    return tmp_path / "network"


def test_a_network_opens_as_it_was_saved(network, folder):
    stored = open_network(folder)
    assert_same(stored, network)
    assert (stored.recipe, stored.source) == (network.recipe, network.source)
    save(stored.until("2024-03-01 20:00"), folder)
    assert_same(open_network(folder), network.until("2024-03-01 20:00"))


@pytest.mark.parametrize(
    "rows", [3, -1, slice(5, 30, 7), slice(None, None, -3), slice(9, 9), [20, 2, 2]]
)
@pytest.mark.parametrize("columns", [1, slice(None), [1, 0]])
def test_stored_readings_can_be_indexed_like_any_others(network, folder, rows, columns):
    stored, right = (
        one.dataset.isel(time=rows, sensor=columns) for one in (open_network(folder), network)
    )
    assert stored.equals(right)


def test_reading_some_rows_touches_only_their_blocks(folder, monkeypatch):
    touched = []
    original = blocks.Files.block
    monkeypatch.setattr(blocks.Files, "block", lambda *call: touched.append(1) or original(*call))
    stored = open_network(folder)
    assert not touched
    stored.readings(["value"], 30, 45)
    assert len(touched) == 2


def test_an_open_network_keeps_its_state_or_says_that_it_changed(network, folder, monkeypatch):
    monkeypatch.setattr(store, "PINNED_BLOCKS", 2)
    stored = open_network(folder)
    append(folder, -wide(50, zone="Asia/Tokyo"))
    np.testing.assert_array_equal(*(one.readings(["value"], 32, 50) for one in (stored, network)))
    with pytest.raises(StgnnError, match="Another command changed"):
        stored.readings(["value"], 0, 8)


@pytest.mark.parametrize("pattern", ["block*", "sensors*", "edges*", MANIFEST])
@pytest.mark.parametrize("harm", ["cut", "emptied", "edited", "deleted"])
def test_a_damaged_store_says_so(folder, pattern, harm):
    path = next(folder.glob(pattern))
    content = path.read_bytes()
    path.unlink()
    if harm != "deleted":
        path.write_bytes({"cut": content[:-9], "emptied": b"", "edited": content[:-1] + b"~"}[harm])
    with pytest.raises(StgnnError, match=r"damaged|not a network"):
        open_network(folder).dataset.load()


@pytest.mark.parametrize(
    "edit",
    [
        {"format_version": 3},
        {"step": "often"},
        {"timezone": "Moon"},
        {"tables": {}},
        {"stop": None},
    ],
)
def test_a_manifest_from_the_future_or_with_nonsense_is_refused(folder, edit):
    manifest = json.loads((folder / MANIFEST).read_text()) | {SEAL: None}
    (folder / MANIFEST).write_text(json.dumps(manifest | edit))
    with pytest.raises(StgnnError, match="Upgrade" if "format_version" in edit else "damaged"):
        open_network(folder)


def test_a_folder_of_other_files_is_never_replaced(network, tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(StgnnError, match="did not write"):
        save(network, tmp_path)


def test_a_store_of_format_version_1_opens_and_takes_an_append(tmp_path):
    """Never make this fixture again: it stands for the stores that users have."""
    folder = shutil.copytree(Path(__file__).parents[1] / "ingest/network_v1", tmp_path / "network")
    stored = open_network(folder)
    assert times(stored)[0] == "2024-03-01 00:00:00+01:00"
    assert values(stored) == {"007": [9, None, None, None], "B": [None, 3, 7, None]}
    assert stored.dataset["rain"].values.tolist()[1:] == [0.5, 0.5, 0.5]
    assert (stored.sensors["x"].tolist(), links(stored)) == ([1, 2], [("007", "B", 30)])
    append(folder, pd.DataFrame({"time": ["2024-03-01 03:00"], "B": [6], "C": [1]}))
    assert values(open_network(folder))["B"][-1] == 5 + 6
    assert open_network(folder).sensors["x"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("sensors", [[2, 0], [1, -1, 1], [], [0, 1, 2], [0, 1]])
@pytest.mark.parametrize("span", [(-3, 50), (5, 20), (60, 62), (-9, -2)])
def test_some_sensors_readings_are_those_columns_of_all(folder, monkeypatch, sensors, span):
    # The new sensor sorts first, comes last in the blocks, and is not in the older ones.
    append(folder, wide(9, start="2024-03-02 12:00", ids=["0", "B"], zone="Asia/Tokyo"))
    monkeypatch.setattr("stgnn.network.network.PART_CELLS", 20)
    stored = open_network(folder)
    loaded = replace(stored, dataset=stored.dataset.compute())
    right = loaded.dataset[["value", "rain"]].reindex(time=stored.grid.times(np.arange(*span)))
    right = right.to_dataarray().transpose("time", "sensor", ...).to_numpy()
    right = np.where(np.array(sensors)[:, None] < 0, np.nan, right[:, sensors])
    for one in (stored, loaded):
        rows = one.readings(["value", "rain"], *span, sensors=sensors, dtype=np.float32)
        np.testing.assert_array_equal(rows, right.astype(np.float32), strict=True)


def test_a_step_is_observed_if_any_one_sensor_has_a_reading():
    readings = wide(6, ids=[f"S{n:02}" for n in range(99)])
    readings.iloc[[1, 3]] = np.nan
    readings.iloc[3, 97] = 1
    assert read(readings).observed_steps(-2, 5).tolist() == [0, 2, 3, 4]


@pytest.mark.slow
def test_opening_a_store_and_reading_it_imports_no_reader_and_no_dask(folder):
    program = (
        "import sys; from stgnn.ingest.read import read; network = read(sys.argv[1]); "
        "network.readings(['value', 'rain'], 0, network.last_reading); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program, folder], text=True).split()
    assert "xarray" in modules
    assert not {"dask", "pyarrow.dataset", "stgnn.ingest.formats"} & set(modules)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's table of mapped pages.")
def test_blocks_that_were_read_do_not_stay_in_memory(monkeypatch, folder):
    monkeypatch.setattr("stgnn.network.blocks.MOST_RESIDENT_BYTES", 0)
    stored = open_network(folder)
    stored.readings(["value"], 0, stored.steps)
    mapped = [one for one in psutil.Process().memory_maps() if one.path.startswith(str(folder))]
    assert mapped
    assert sum(one.rss for one in mapped) == 0
