import numpy as np
import pandas as pd
import pytest

from stgnn.errors import StgnnError
from stgnn.ingest import limits
from stgnn.ingest.read import read
from tests.ingest.helpers import notes, times, values, wide

LONG = """
    time,station,speed,flow,status
    2024-01-01,007,50,10,0
    2024-01-01,NA,60,0,0
    2024-01-02,007,51,11,1
"""


def test_ids_stay_text_and_absent_rows_become_missing(file):
    network = read(file(LONG), target="flow")
    assert values(network, "flow") == {"007": [10, 11], "NA": [0, None]}


def test_two_columns_that_may_be_the_reading_are_asked_about(file):
    with pytest.raises(StgnnError, match=r'"speed", "flow".*--target'):
        read(file(LONG))


def test_variables_get_their_roles_under_the_names_given(file):
    network = read(file(LONG.replace("speed", "Speed (km/h)")), target="speed", known="flow")
    assert (network.variables("target"), network.variables("known")) == (["speed"], ["flow"])


@pytest.mark.parametrize("option", ["target", "past", "time", "sensor"])
def test_a_name_that_is_in_no_file_is_refused_with_those_that_are(file, option):
    with pytest.raises(StgnnError, match=r'(?s)"sped".*"(speed|flow)"'):
        read(file(LONG), **{"target": "flow"} | {option: "sped"})


def test_a_column_of_ids_is_found_without_a_known_name(file):
    path = file("Ort,Wann,Wert\nb,2024-01-01,1\na,2024-01-01,2\na,2024-01-02,3\n")
    assert values(read(path), "Wert") == {"a": [2, 3], "b": [1, None]}


def test_a_column_that_numbers_the_rows_is_no_sensor(file):
    frame = wide(5).reset_index()
    for content in (frame.to_csv(), frame.to_csv(index_label="id")):
        assert list(read(file(content)).sensors.index) == ["A", "B"]


def test_a_variable_column_gives_a_variable_for_each_name(file):
    path = file("""
        city,date.utc,location,parameter,value,unit,lat,lon
        Lyon,2024-01-01 01:00:00+00:00,L1,no2,4,ppb,45.7,4.8
        Lyon,2024-01-01 00:00:00+00:00,L1,no2,3,ppb,45.7,4.8
        Nice,2024-01-01 00:00:00+00:00,N1,pm25,9,ppb,43.7,7.2
    """)
    network = read(path)
    assert values(network, "no2") == {"L1": [3, 4], "N1": [None, None]}
    assert values(network, "pm25")["N1"] == [9, None]
    assert network.sensors.loc["N1"].to_dict() == {"latitude": 43.7, "longitude": 7.2}
    assert read(path, target="no2").variables("target") == ["no2"]


def test_a_reading_without_an_id_is_refused(file):
    with pytest.raises(StgnnError, match='line 3: the row has no "station"'):
        read(file(LONG.replace("NA", "")), target="speed")


def test_monthly_files_join_on_ids_whatever_their_order_and_case(file, tmp_path):
    file("time,North,South\n2024-01-31,1,2\n", "all/2024-01.csv")
    file("TIME,SOUTH,East,SOUTH-status\n2024-02-01,3,4,0\n", "all/2024-02.csv")
    file("About these files", "all/README.txt")
    assert values(read(tmp_path / "all")) == {
        "East": [None, 4],
        "North": [1, None],
        "South": [2, 3],
    }


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("{}.csv", {}),
        ("{}_2024-01.csv", {}),
        ("{}/2024-01.csv", {}),
        ("{}/data.csv", {}),
        ("export-{}-final.csv", {"sensor_from": "export-{sensor}-*.csv"}),
    ],
)
def test_the_id_of_a_file_for_one_sensor_is_in_its_path(file, tmp_path, name, options):
    for id, first in (("007", 1), ("B2", 5)):
        file(f"time,count\n2024-01-01,{first}\n2024-01-02,0\n", "all/" + name.format(id))
    assert values(read(tmp_path / "all", **options), "count") == {"007": [1, 0], "B2": [5, 0]}


def test_files_that_clash_suggest_that_each_is_a_sensor(file):
    paths = [file(f"time,wind\n2024-01-01,{n}\n2024-01-02,0\n", f"s{n}.csv") for n in (1, 2)]
    with pytest.raises(StgnnError, match="--sensor-from file"):
        read(paths)
    assert values(read(paths, sensor_from="file"), "wind") == {"s1": [1, 0], "s2": [2, 0]}


def test_the_id_and_the_coordinates_may_stand_above_the_header(file):
    content = """
        STATION:;Hill top
        CODE (WMO):;X0{n}
        LATITUDE:;-15,{n}
        LONGITUDE:;-47,925
        FOUNDED:;07/05/00
        Data;Hora UTC;Pressão (mB);Vento, média (m/s);
        2023/01/01;0000 UTC;887,7;1,{n};
        2023/01/01;0100 UTC;888;,8;
    """
    paths = [file(content.format(n=n), f"{n}.CSV", "latin-1") for n in (1, 2)]
    network = read(paths, target="vento, media")
    assert values(network, "vento, media") == {"X01": [1.1, 0.8], "X02": [1.2, 0.8]}
    assert times(network)[1] == "2023-01-01 01:00:00+00:00"
    assert network.sensors.loc["X02"].tolist() == [-15.2, -47.925]


def test_wide_files_are_the_variables_that_they_are_named_after(file):
    paths = [file(wide(2).to_csv(), "speed.csv"), file((-wide(2)).to_csv(), "flow_2024.csv")]
    network = read(paths, target="speed", past="flow")
    assert (values(network, "speed")["B"], values(network, "flow")["B"]) == (
        [1.5, 3.5],
        [-1.5, -3.5],
    )


@pytest.mark.parametrize("beside", ["wide", "long", "one file"])
def test_weather_is_one_variable_for_the_whole_network(beside):
    weather = wide(6, ids=["rain", "wind"])
    readings = {
        "wide": [wide(4), weather],
        "long": [wide(4).reset_index().melt("time", var_name="sensor"), weather],
        "one file": wide(4).join(weather["rain"], how="outer"),
    }
    network = read(readings[beside], known="rain")
    assert network.dataset["rain"].dims == ("time",)
    assert network.dataset["rain"].values.tolist() == weather["rain"].tolist()
    assert list(network.sensors.index) == ["A", "B"]
    assert (network.steps, network.last_reading) == (6, 3)


def test_rows_without_times_take_a_start_and_a_step(file):
    path = file("773869,767541\n64.5,60\nnan,nan\n63,61\n")
    network = read(path, start="2012-03-01 06:00", step="5min")
    assert values(network) == {"767541": [60, None, 61], "773869": [64.5, None, 63]}
    assert times(network)[-1] == "2012-03-01 06:10:00"


def test_a_blank_row_of_a_file_without_times_is_a_step(file):
    network = read(file("A,B\n1,2\n,\n3,4\n\n"), start="2012-03-01", step="1D")
    assert values(network)["A"] == [1, None, 3]


def test_a_first_row_that_may_be_ids_or_readings_is_asked_about(file):
    path, options = file("12,7\n9,15\n11,3\n"), {"start": "2024-01-01", "step": "1h"}
    with pytest.raises(StgnnError, match="--header-row 1 for ids"):
        read(path, **options)
    assert values(read(path, header_row=0, **options)) == {"0": [12, 9, 11], "1": [7, 15, 3]}
    assert values(read(path, header_row=1, **options)) == {"12": [9, 11], "7": [15, 3]}


def test_conflicting_duplicates_are_an_error_until_a_rule_is_chosen(file):
    path = file("time,sensor,value\n2024-01-01,A,41\n2024-01-02,A,1\n2024-01-01,A,57.5\n")
    with pytest.raises(
        StgnnError, match=r'line 4: sensor "A" has two values.*41.0 and 57.5.*line 2'
    ):
        read(path)
    for rule, right in {"first": 41, "last": 57.5, "mean": 49.25}.items():
        assert values(read(path, duplicates=rule))["A"] == [right, 1]


def test_a_blank_does_not_conflict_with_a_reading(file):
    path = file("time,A\n2024-01-01,4\n2024-01-01,\n2024-01-02,5\n")
    assert values(read(path))["A"] == [4, 5]


def test_a_code_that_cannot_be_a_reading_is_masked_before_any_mean():
    frame = wide(8, "2024-03-01 00:30", "30min", ids="A")
    frame.iloc[2] = -9999
    network = read(frame, step="1h")
    assert values(network)["A"] == [1, 3.5, 5, 7]
    assert "--keep=-9999" in notes(network)
    assert values(read(frame, keep=-9999))["A"][2] == -9999


def test_a_code_among_readings_of_its_size_is_a_reading():
    frame = pd.DataFrame({"A": [-800, -999, 4000, 9999] * 10}, wide(40).index)
    assert values(read(frame))["A"] == frame["A"].tolist()


def test_zero_and_minus_one_are_readings_unless_declared_missing():
    frame = pd.DataFrame({"A": np.float32([0, -1, -5.9, 3])}, wide(4).index)
    assert values(read(frame))["A"][:2] == [0, -1]
    assert values(read(frame, missing=[0, "-1", -5.9]))["A"] == [None, None, None, 3]


def test_a_grid_past_the_limit_is_refused_before_it_is_made():
    with pytest.raises(StgnnError, match=r"over the limit.*--step"):
        read(wide(300, step="1D"), step="1s")


def test_too_many_sensors_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_SENSORS", 2)
    with pytest.raises(StgnnError, match="over 2 sensors"):
        read(wide(ids="ABC"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Berlin"}, "Europe/Berlin"),
        ({"step": "5"}, "like 30s"),
        ({"timzone": "UTC"}, 'Did you mean "timezone"'),
        ({"target": "A", "past": "A"}, "only one of"),
        ({"graph": "nearest"}, "needs coordinates"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(StgnnError, match=message):
        read(wide(), **options)


def test_sensors_of_a_wide_file_may_sound_like_other_columns():
    ids = ["Air Quality", "Market 5", "Station (north)", "Station (south)", "gauge"]
    assert list(read(wide(ids=ids)).sensors.index) == ids


def test_ids_of_sensors_that_report_in_turn_are_no_row_numbers():
    rows = pd.DataFrame({"time": wide(900, step="1s").index, "id": np.arange(900) % 300, "v": 1})
    network = read(rows)
    assert (len(network.sensors), network.grid.step) == (300, "5min")


def test_a_column_may_count_the_steps_from_the_start(file):
    options = {"start": "2024-01-01", "step": "1h"}
    path = file("step,sensor,value\n1,A,2\n1,B,4\n3,A,6\n")
    assert values(read(path, **options)) == {"A": [2, None, 6], "B": [4, None, None]}
    with pytest.raises(StgnnError, match="no time column"):
        read(file("sensor,value\nA,2\nB,4\n"), **options)


def test_a_sensors_variables_may_each_have_a_file(file, tmp_path):
    for name, label in {
        "1_flow": "Flow (veh/h)",
        "1_occ": "Occupancy (%)",
        "weather": "rain",
    }.items():
        file(wide(2, ids=[label, "% Observed"]).to_csv(), f"all/{name}.csv")
    network = read(tmp_path / "all", target="flow", past=["occupancy", "rain"])
    assert values(network, "occupancy") == {"1": [0.5, 2.5]}
    assert [network.dataset[name].ndim for name in ("occupancy", "rain")] == [2, 1]


def test_columns_beside_an_input_that_may_be_sensors_are_asked_about():
    readings = [wide(), wide(ids=["rain", "C"])]
    with pytest.raises(StgnnError, match='"C" may be sensors or further inputs'):
        read(readings, past="rain")
    assert len(read(readings, past="rain", sensor_from="columns").sensors) == 3
    assert len(read(readings, past="rain", ignore="c").sensors) == 2
