from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import stgnn
from stgnn import StgnnError
from tests.synthetic import network_of

SPOTS = np.random.default_rng(0).random((30, 2))
STEPS = 60


def slope(spots):
    """A plane that tilts further with each step."""
    return 10 + np.arange(STEPS)[:, None] * (np.array(spots) @ [1, 2])


def placed(values, spots=SPOTS, columns=("x", "y"), **others):
    network = network_of(values, **others)
    coordinates = {name: ("sensor", it) for name, it in zip(columns, spots.T, strict=True)}
    return replace(network, dataset=network.dataset.assign_coords(coordinates))


@pytest.fixture
def berlin():
    return placed(slope(SPOTS), SPOTS / 10 + [52.5, 13.3], ("latitude", "longitude"))


def test_a_place_follows_the_field_around_it_and_is_marked():
    result = stgnn.impute(placed(slope(SPOTS)), places={"a": (0.3, 0.4), "b": (0.7, 0.6)})
    estimates = result.table["value"].to_numpy().reshape(STEPS, 2)
    np.testing.assert_allclose(estimates, slope([(0.3, 0.4), (0.7, 0.6)]), rtol=0.1)
    assert result.table["sensor_id"].tolist() == ["a", "b"] * STEPS
    assert result.table["value_imputed"].all()


def test_a_sensor_is_not_scored_on_its_own_readings():
    noise = np.random.default_rng(0).normal(size=(STEPS, len(SPOTS)))
    (score,) = stgnn.impute(placed(noise), places={"a": (0.5, 0.5)}).scores.itertuples()
    assert np.abs(noise).mean() * 0.9 < score.mae < score.nearest * 0.9
    assert score.readings == noise.size


def test_silent_and_unplaced_sensors_are_done_without():
    values, spots = np.full((STEPS, len(SPOTS)), 7.0), SPOTS.copy()
    values[:, :10] = values[3] = values[5, ::2] = spots[29] = np.nan
    table = stgnn.impute(placed(values, spots), places={"a": (0.5, 0.5)}).table
    np.testing.assert_allclose(table["value"], np.where(np.arange(STEPS) == 3, np.nan, 7))
    assert table["value_imputed"].sum() == STEPS - 1


def test_a_place_gets_only_the_variables_that_several_sensors_read(caplog):
    values = slope(SPOTS)
    others = {"heat": ("past", values), "wind": ("past", values[:, 0]), "plan": ("known", values)}
    table = stgnn.impute(placed(values, **others), places={"a": (0.5, 0.5)}).table
    assert list(table)[2:] == ["value", "value_imputed", "heat", "heat_imputed"]
    assert 'read "wind"' in caplog.text


def test_sensors_may_share_a_spot():
    network = placed(
        np.tile([1.0, 3, 5, 7], (STEPS, 1)), np.array([[0, 0], [0, 0], [2, 0], [2, 0]])
    )
    np.testing.assert_allclose(stgnn.impute(network, places={"a": (1, 0)}).table["value"], 4)


def test_a_table_of_places_is_read_by_its_headings(berlin):
    Path("places.csv").write_text("Lon;Lat;Name\n13,35;52,56;007\n")
    table = stgnn.impute(berlin, places="places.csv").table
    assert table.equals(stgnn.impute(berlin, places={"007": (52.56, 13.35)}).table)


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ({"a": (13.35, 52.55)}, "they seem swapped"),
        ({"a": (48.1, 11.6)}, 'Too far outside the network to estimate: "a".*Check the'),
        ({"a": (52.55, np.nan)}, 'add the coordinates of "a"'),
        ({"a": "52.55,13.35"}, "needs two numbers"),
        ({}, "must have names"),
        ("name,x,y\na,1,2\n", "places.csv must have names, and latitude and longitude"),
    ],
)
def test_a_wrong_place_is_refused(berlin, places, message):
    if isinstance(places, str):
        Path("places.csv").write_text(places)
        places = "places.csv"
    with pytest.raises(StgnnError, match=message):
        stgnn.impute(berlin, places=places)


def test_places_need_sensors_with_coordinates():
    with pytest.raises(StgnnError, match="Ingest it with --sensors"):
        stgnn.impute(network_of(slope(SPOTS)), places={"a": (0, 0)})
