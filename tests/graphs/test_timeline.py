import numpy as np
import pandas as pd

from stgnn.graphs.recipe import GraphRecipe
from stgnn.graphs.timeline import GraphTimeline
from tests.synthetic import chain, edge_list, ids, network_of

SENSORS = pd.DataFrame(index=ids(3))


def links_at(timeline, time):
    graph = timeline.snapshot(timeline.in_force([time])[0])
    columns = (part.tolist() for part in (*graph.edges(), graph.edata["weight"]))
    return {(source, target): weight for source, target, weight in zip(*columns, strict=True)}


def test_a_static_graph_is_one_snapshot():
    assert len(GraphTimeline(chain(3), SENSORS)) == 1


def test_a_later_row_of_weight_zero_closes_a_link_for_its_period():
    edges = edge_list(
        [(0, 1), (1, 2), (0, 1)],
        weight=[2.0, 1, 0],
        valid_from=pd.to_datetime([None, None, "2024-03-05"]),
        valid_to=pd.to_datetime([None, None, "2024-03-07"]),
    )
    for rows in (edges, edges[::-1]):
        timeline = GraphTimeline(rows, SENSORS)
        assert links_at(timeline, "2024-03-04 23:59") == {(0, 1): 2, (1, 2): 1}
        assert links_at(timeline, "2024-03-05") == {(1, 2): 1}
        assert links_at(timeline, "2024-03-07") == {(0, 1): 2, (1, 2): 1}


def test_a_sensor_has_links_only_while_it_is_in_service():
    sensors = SENSORS.assign(
        installed=pd.to_datetime(["2024-03-02", None, None]),
        retired=pd.to_datetime([None, None, "2024-03-09"]),
    )
    timeline = GraphTimeline(chain(3), sensors)
    found = [set(links_at(timeline, f"2024-03-0{day}")) for day in (1, 2, 9)]
    assert found == [{(1, 2)}, {(0, 1), (1, 2)}, {(0, 1)}]


def test_a_rebuilt_graph_follows_the_trailing_readings_only():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 96))
    follower = np.where(np.arange(96) <= 48, a, b) + 0.01 * noise
    recipe = GraphRecipe(builder="correlation", neighbours=1, rebuild_every=24)
    network = network_of(np.column_stack([a, b, follower]), recipe=recipe)
    leaders = [
        network.graph(time).predecessors(2).item() for time in ("2024-03-03 23:00", "2024-03-04")
    ]
    assert leaders == [0, 1]
