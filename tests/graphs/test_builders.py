import tracemalloc

import numpy as np
import pytest

from stgnn.errors import StgnnError
from stgnn.graphs import builders
from stgnn.graphs.builders import Links, Places


def as_dict(links):
    return {
        (int(source), int(target)): weight for source, target, weight in zip(*links, strict=True)
    }


def test_distances_follow_the_great_circle_over_the_date_line():
    places = Places(np.array([[0, 179.5], [0, -179.5], [0, 170.0]]), geographic=True)
    assert as_dict(places.closest(1)) == pytest.approx(
        {(1, 0): 111.195, (0, 1): 111.195, (0, 2): 9.5 * 111.195}, rel=1e-4
    )
    assert set(as_dict(builders.within(places, 112))) == {(0, 1), (1, 0)}
    assert not as_dict(builders.within(places, 111))


@pytest.mark.parametrize("build", [builders.gaussian, lambda places: builders.nearest(places, 4)])
def test_metres_and_kilometres_give_the_same_graph(build):
    points = np.random.default_rng(0).random((30, 2))
    small, large = (as_dict(build(Places(points * unit, geographic=False))) for unit in (1, 1000))
    assert len(small) > 30
    assert small == pytest.approx(large)


def test_road_distances_get_the_usual_kernel_whatever_their_unit():
    distance = np.array([1.0, 1, 1, 4, 9, 20])
    source, target = np.array([0, 1, 2, 1, 2, 0]), np.array([1, 2, 0, 0, 1, 2])
    expected = np.exp(-((distance / distance.std()) ** 2))
    for unit in (1, 1000):
        links = builders.from_distances(Links(source, target, distance * unit))
        assert links.weight == pytest.approx(expected[expected >= 0.1])


def test_next_door_links_of_similar_length_are_kept():
    links = Links(np.arange(3), np.arange(1, 4), np.array([990.0, 1000, 1010]))
    assert len(builders.from_distances(links).weight) == 3


def test_sensors_at_one_spot_stay_linked_and_never_to_themselves():
    links = builders.nearest(Places(np.zeros((12, 2)), geographic=True), 3)
    assert np.bincount(links.target).tolist() == [3] * 12
    assert (links.weight == 1).all()
    assert (links.source != links.target).all()


def test_a_sensor_without_coordinates_gets_no_links():
    places = Places(np.array([[0, 0], [np.nan, 1], [1, 0]]), geographic=False)
    assert set(as_dict(builders.nearest(places, 8))) == {(0, 2), (2, 0)}


def test_correlation_links_sensors_that_move_together():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    readings = np.column_stack([a, b, 50 * a + noise, b + 0.1 * noise, np.full(300, 0.1)])
    readings[::7, 0] = np.nan
    assert set(as_dict(builders.correlated(readings, 1))) == {(2, 0), (0, 2), (1, 3), (3, 1)}


@pytest.mark.parametrize(
    "build",
    [
        lambda points: builders.nearest(Places(points[:, :2], geographic=True), 8),
        lambda points: builders.gaussian(Places(points[:, :2], geographic=True)),
        lambda points: builders.within(Places(points[:, :2], geographic=True), 1),
        lambda points: builders.correlated(points.T, 8),
    ],
)
def test_no_builder_holds_a_matrix_of_all_pairs(build):
    points = np.random.default_rng(0).random((12_000, 8))
    tracemalloc.start()
    links = build(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(links.weight) > 12_000
    assert peak < 12_000**2


def test_a_radius_that_links_everything_is_refused():
    places = Places(np.random.default_rng(0).random((5000, 2)), geographic=False)
    with pytest.raises(StgnnError, match="Lower --radius"):
        builders.within(places, 10)
