import numpy as np
import pandas as pd
import pytest

from stgnn.errors import StgnnError
from stgnn.ingest.read import read
from tests.ingest.helpers import links, notes, values, wide

READINGS = wide(ids=["007", "NA", "C"])


@pytest.mark.parametrize(
    "content",
    [
        "sensor_id,latitude,longitude\n007,52.125,113.405\nNA,52.5,113\n",
        "Stations\n\nLON; Lat ;Code\n113;52,5;na\n113,405;52,125;007\n",
        "id;lat;lng\n007;52.125;113.405\nNA;52.500;113.000\n",
        "007,52.125,113.405\nNA,52.5,113\n",
        "007,113.405,52.125\nNA,113,52.5\n",
        "sensor_id,description,geo.latitude,geo.longitude\n1,007,52.125,113.405\n2,NA,52.5,113\n",
        "id,lat,lon\n007,52.124,113.405\n007,52.126,113.405\nNA,52.5,113\nNA,52.5,113\n",
    ],
)
def test_a_sensor_table_joins_on_the_column_that_holds_the_ids(file, content):
    places = read(READINGS, sensors=file(content)).sensors[["latitude", "longitude"]]
    np.testing.assert_allclose(places, [[52.125, 113.405], [np.nan] * 2, [52.5, 113]])


def test_attributes_are_kept_and_ids_in_one_file_only_are_listed(file):
    table = file("id,Lanes,Post code,installed\n007,2,01067,2024-03-02\nNA,3,10115,\nZ,1,,\n")
    network = read(READINGS, sensors=table, timezone="Europe/Berlin")
    assert network.sensors.loc["007"].to_dict() == {
        "installed": pd.Timestamp("2024-03-01 23:00"),
        "lanes": 2,
        "post_code": "01067",
    }
    assert 'without readings (1): "Z"' in notes(network)
    assert 'readings.csv (1): "C"' in notes(network)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,lat,lon\n7,50,7\n8,51,7\n", "No id.*leading zeros"),
        ("id,lat,lon\n007,50,7\n007,51,7\n", 'line 3: sensor "007" is listed before'),
        ("id,lat,lon\n007,150,7\n", "line 2: 150 cannot be a latitude"),
        ("id,lat,lon\n007,50,7\nC,north,7\n", 'line 3: "north"'),
        ("id,lat,lon\n", "no rows"),
    ],
)
def test_a_wrong_sensor_table_is_refused(file, content, message):
    with pytest.raises(StgnnError, match=message):
        read(READINGS, sensors=file(content))


def test_a_list_of_ids_labels_the_columns_of_readings_without_any(file):
    path = file("1.5 2.5\n3.5 4.5\n", "speed.txt")
    network = read(path, sensors=file("902,901"), start="2024-01-01", step="1h")
    assert values(network) == {"901": [2.5, 4.5], "902": [1.5, 3.5]}


@pytest.mark.parametrize(
    "content",
    [
        "source,target,weight\nNA,C,0.25\n007,NA,0.5\n",
        "Weight;To;From\n0,5;NA;007\n0,25;C;NA\n0,5;NA;007\n",
        "from_sensor,to_sensor,w\n007,NA,0.5\nNA,C,0.25\n",
        "007,NA,0.5\nNA,C,0.25\n",
        ",C,007,NA\n007,0,1,0.5\nNA,0.25,0,1\nC,1,0,0\n",
        "id,C,007,NA\n007,0,1,0.5\nNA,0.25,0,1\nC,1,0,0\n",
        "C,007,NA\n1,0,0\n0,1,0.5\n0.25,0,1\n",
        "1,0.5,0\n0,1,0.25\n0,0,1\n",
    ],
)
def test_lists_and_matrices_give_the_same_directed_links(file, content):
    assert links(read(READINGS, edges=file(content))) == [("007", "NA", 0.5), ("NA", "C", 0.25)]


@pytest.mark.parametrize("header", [",2,1\n2,{}\n1,{}\n", "id,2,1\n2,{}\n1,{}\n", "2,1\n{}\n{}\n"])
def test_a_matrix_may_be_labelled_with_numbers(file, header):
    edges = file(header.format("0,0.5", "0,0"))
    assert links(read(wide(ids="12"), edges=edges)) == [("2", "1", 0.5)]


def test_links_without_a_header_or_a_number_have_weight_one(file):
    network = read(READINGS, edges=file("007,C\nC,Z\n"), undirected=True)
    assert links(network) == [("007", "C", 1), ("C", "007", 1), ("C", "Z", 1), ("Z", "C", 1)]
    assert 'without readings (1): "Z"' in notes(network)


def test_unnamed_numbers_are_distances_only_if_a_sensor_is_at_zero_from_itself(file):
    assert "distance" in read(READINGS, edges=file("C,C,0\nC,NA,510.4\n")).edges
    assert "distance" in read(READINGS, edges=file("0,5,9\n5,0,4\n9,4,0\n")).edges
    with pytest.raises(StgnnError, match="--edge-values"):
        read(READINGS, edges=(path := file("007,C,30\nC,NA,510.4\n")))
    assert "weight" in read(READINGS, edges=path, edge_values="weight").edges


def test_a_link_may_hold_for_a_period_in_local_time(file):
    edges = file(
        "source,target,weight,valid_from,valid_to\nC,NA,1,,\nC,NA,0,13.03.2024,9999-12-31\n"
    )
    network = read(READINGS, edges=edges, timezone="Europe/Berlin")
    assert list(network.timeline.changes) == [pd.Timestamp("2024-03-12 23:00")]
    assert [len(network.timeline.links(number).source) for number in (0, 1)] == [1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\nx,y\n", "No id in"),
        ("source,target\n", "no rows"),
        ("source,target,weight\nC,NA,1\nC,NA,2\n", "line 3.*--duplicates"),
        ("source,target,weight\nC,NA,-1\n", "line 2.*negative"),
        ("source,target,weight\nC,,1\n", "line 2: the link lacks an end"),
        ("source,target,valid_from,valid_to\nC,NA,2024-03-02,2024-03-02\n", "must come after"),
        ("source,target,valid_from\nC,NA,soon\n", 'line 2: "soon"'),
        ("1,0.5\n0,1\n", "matrix without labels"),
    ],
)
def test_wrong_edges_are_refused(file, content, message):
    with pytest.raises(StgnnError, match=message):
        read(READINGS, edges=file(content))


def test_a_header_in_another_case_takes_the_spelling_of_the_sensor_table():
    sensors = pd.DataFrame({"id": ["North", "South"], "lat": [50, 0], "lon": [7, 0]})
    network = read(wide(ids=["NORTH", "south"]), sensors=sensors)
    assert list(network.sensors.index) == ["North", "South"]
    assert network.sensors["latitude"].isna().tolist() == [False, True]


def test_a_sensor_table_with_a_blank_column_of_ids_says_so(file):
    with pytest.raises(StgnnError, match='no ids in "sensor_id"'):
        read(wide(), sensors=file("sensor_id,lanes\n,2\n,3\n", "sensors.csv"))


@pytest.mark.parametrize("ids", [["1", "2", "3", "4", "5"], ["007", "008", "A12", "B", "C"]])
@pytest.mark.parametrize("count", [3, 4])
def test_a_few_links_without_a_header_are_no_matrix(file, ids, count):
    rows = [(ids[0], ids[1], 5), (ids[1], ids[0], 4), (ids[1], ids[2], 2), (ids[1], ids[3], 3)]
    path = file("".join("{},{},{}\n".format(*row) for row in rows[:count]), "edges.csv")
    assert links(read(wide(ids=ids), edges=path, edge_values="weight")) == rows[:count]
