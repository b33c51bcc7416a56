import json

import numpy as np
import pytest

from stgnn.errors import StgnnError
from stgnn.ingest.read import read, read_like
from stgnn.network.export import export
from stgnn.network.store import save
from tests.ingest.helpers import assert_same, notes, times, values, wide


def test_one_row_is_read_with_what_the_first_files_showed(file):
    first = file("Zeit;A;B\n13/03/2024 08:30;1,5;-1\n13/03/2024 09:30;2;3\n")
    source = read(first, target="speed", timezone="Europe/Berlin", missing=-1).source
    network = read_like(
        file("Zeit;A;B\n01/04/2024 10:30;1.234;-1\n"), json.loads(json.dumps(source))
    )
    assert values(network, "speed") == {"A": [1234], "B": [None]}
    assert (times(network), network.grid.step) == (["2024-04-01 10:30:00+02:00"], "1h")


def test_an_export_is_read_whatever_dialect_the_first_files_had(file, tmp_path):
    path = file("x\n日|東|rain\n24-03-01|1,5|7\n24-03-02|2|8\n", encoding="shift_jis")
    options = {
        "encoding": "shift_jis",
        "separator": "|",
        "header_row": 2,
        "time_format": "%y-%m-%d",
    }
    network = read(path, known="rain", **options)
    export(network, tmp_path / "export.csv")
    assert_same(read_like(tmp_path / "export.csv", network.source), network)


@pytest.mark.parametrize("step", ["15min", "3h"])
def test_readings_at_another_step_are_refused(step):
    with pytest.raises(StgnnError, match=f"every {step}, and those before came every 1h"):
        read_like(wide(step=step), read(wide()).source)


def test_a_coarsened_network_takes_its_fine_readings_and_its_own_step():
    fine = wide(start="2024-03-01 00:15", step="15min")
    network = read(fine, step="1h", aggregate="sum")
    assert_same(read_like(fine, network.source), network)
    assert_same(read_like(network.dataset, network.source), network)


def test_an_absent_input_is_missing_and_an_absent_target_is_an_error():
    long = wide().reset_index().melt("time", var_name="sensor", value_name="speed").assign(flow=1)
    source = read(long, target="speed", past="flow").source
    network = read_like(long.drop(columns="flow"), source)
    assert np.isnan(network.dataset["flow"]).all()
    assert 'no "flow"' in notes(network)
    with pytest.raises(StgnnError, match='"speed"'):
        read_like(long.drop(columns="speed"), source)


def test_a_long_table_can_follow_wide_ones():
    long = wide().reset_index().melt("time", var_name="sensor_id", value_name="speed")
    assert_same(read_like(long, read(wide()).source), read(wide()))


def test_offsets_must_suit_the_remembered_zone(file):
    with pytest.raises(StgnnError, match="no time zone"):
        read_like(wide(zone="UTC"), read(wide()).source)
    with pytest.raises(StgnnError, match="without a UTC offset"):
        read_like(wide(), read(file(wide(zone="Asia/Tokyo").to_csv())).source)


def test_the_source_does_not_depend_on_the_values():
    assert read(wide()).source == read(wide() * 1000).source


def test_an_empty_source_infers_everything():
    assert_same(read_like(wide(), {}), read(wide()))


def test_a_stored_network_is_just_opened(tmp_path):
    save(network := read(wide()), tmp_path)
    assert_same(read(tmp_path), network)
    assert_same(read_like([tmp_path], {}), network)
    with pytest.raises(StgnnError, match="without options"):
        read(tmp_path, step="1D")


def test_ids_take_the_spelling_of_the_models_sensors():
    frame, ids = wide(ids=[" nord ", "SU\u0308D", "new", "x", "X"]), ["Nord", "Süd", "X"]
    long = frame.reset_index().melt("time", var_name="sensor_id")
    for given in (frame, long):
        network = read_like(given, read(wide()).source, ids)
        assert list(network.sensors.index) == ["Nord", "Süd", "X", "new", "x"]
        assert values(network)["Süd"] == frame.iloc[:, 1].tolist()
