import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from stgnn.graphs.geometry import link_attributes, link_offsets
from stgnn.graphs.graph import Graph
from stgnn.graphs.timeline import GraphTimeline
from tests.synthetic import edge_list, ids

CORNER = edge_list([(0, 1), (1, 2)])


def graph_with(edges, **columns):
    return Graph(GraphTimeline(edges, pd.DataFrame(columns, index=ids(3))).snapshot(0))


def by_link(graph, measure):
    ends = zip(graph.neighbours.source.tolist(), graph.neighbours.target.tolist(), strict=True)
    return dict(zip(ends, measure(graph).tolist(), strict=True))


@pytest.mark.parametrize(
    "places",
    [
        {"x": [0, 1, 1], "y": [0, 0, 3]},
        {"x": [5e6, 5e6 + 0.01, 5e6 + 0.01], "y": [0, 0, 0.03]},
        {"longitude": [10, 10.02, 10.02], "latitude": [60, 60, 60.03]},
        {"longitude": [179.99, -179.99, -179.99], "latitude": [60, 60, 60.03]},
    ],
)
def test_offsets_are_east_and_north_in_mean_links_whatever_the_coordinates(places):
    graph = graph_with(CORNER, **places)
    expected = {(1, 0): [0.5, 0], (0, 1): [-0.5, 0], (2, 1): [0, 1.5], (1, 2): [0, -1.5]}
    assert_close(by_link(graph, link_offsets), expected, atol=1e-4, rtol=0, check_dtype=False)
    assert by_link(graph, link_attributes)[2, 1] == pytest.approx([0, 1, np.log(2.5)], abs=1e-4)


@pytest.mark.parametrize("blank", [np.nan, np.inf, "unknown"])
def test_a_sensor_with_no_coordinates_lies_at_its_neighbours(blank):
    offsets = by_link(graph_with(CORNER, x=[0, 1, blank], y=[0, 0, blank]), link_offsets)
    assert (offsets[1, 0], offsets[2, 1]) == ([1, 0], [0, 0])


def test_columns_that_place_no_sensor_are_as_good_as_none():
    blank = graph_with(CORNER, latitude=np.nan, longitude=np.nan)
    assert_close(link_offsets(blank), link_offsets(graph_with(CORNER)))


def test_lengths_from_the_edge_list_come_before_coordinates_and_each_way_has_its_own():
    edges = edge_list([(0, 1), (0, 2), (1, 0), (1, 2)], distance=[100, np.inf, 140, 80])
    graph = graph_with(edges.drop(columns="weight"), x=[0, 1, 9], y=[0, 0, 0])
    lengths = {link: 100 * np.expm1(it[2]) for link, it in by_link(graph, link_attributes).items()}
    assert lengths == pytest.approx({(0, 1): 100, (1, 0): 140, (1, 2): 80, (2, 1): 80})


def test_a_cluster_keeps_the_units_of_the_whole_graph():
    graph = graph_with(CORNER, x=[0, 1, 1], y=[0, 0, 3])
    for measure in (link_attributes, link_offsets):
        cluster = by_link(graph.among(torch.tensor([1, 2])), measure)
        assert cluster[1, 0] == by_link(graph, measure)[2, 1]
