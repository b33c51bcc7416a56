"""Blocks and the learned adjacency on a part of a graph."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from stgnn.graphs.partitions import regions
from stgnn.nn.adaptive import AdaptiveAdjacency
from stgnn.nn.spatial import BLOCKS
from stgnn.nn.spatial.block import BlockSettings, BlockSpec
from tests.synthetic import graph_of, ids

SENSORS = 40
ROAD = torch.diag(torch.linspace(3, 1, SENSORS - 1), 1) + torch.diag(torch.ones(SENSORS - 2), -2)


def spec_of(adjacency, **settings):
    links = adjacency.nonzero().T.contiguous()
    return BlockSpec(BlockSettings(**settings), tuple(ids(len(adjacency))), links)


@pytest.mark.parametrize(
    "settings",
    [{"spatial": name} for name in BLOCKS if not BLOCKS[name].spans_the_graph]
    + [{"spatial": "sage", "depth": 3}]
    + [{"spatial": "partition", "partition": kind} for kind in ("distance", "centre")]
    + [{"spatial": "partition", "partition": "centre", "centre": "s002"}],
    ids=str,
)
def test_well_inside_a_cluster_a_block_gives_what_it_gives_on_the_whole_graph(settings):
    block, graph = spec_of(ROAD, **settings).build(4, 8).eval(), graph_of(ROAD)
    for weight in block.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    x, cluster = torch.randn(SENSORS, 3, 4), 15 + torch.randperm(25)
    inside = cluster >= 22
    expected = block(graph, x)[cluster[inside]]
    assert_close(block(graph.among(cluster), x[cluster])[inside], expected, atol=1e-4, rtol=1e-4)


def test_regions_are_even_follow_the_links_and_print_nothing(capfd):
    long_road = graph_of(torch.diag(torch.ones(1199), 1))
    region = regions(long_road, 100)
    assert region.bincount().tolist() == pytest.approx([100] * 12, abs=5)
    assert region.diff().count_nonzero() < 300
    assert torch.equal(region, regions(long_road, 100))
    assert capfd.readouterr() == ("", "")
    assert regions(graph_of(0 * ROAD), 10).bincount().tolist() == [10] * 4


def test_the_regional_adjacency_is_the_published_softmax_within_each_region():
    layer, x = AdaptiveAdjacency(spec_of(ROAD), rank=3, region=7), torch.randn(SENSORS, 2, 3)
    learned = layer(torch.arange(SENSORS))
    apart = layer.regions[:, None] != layer.regions
    matrix = (layer.as_target @ layer.as_source.T).relu().masked_fill(apart, -torch.inf).softmax(1)
    assert len(layer.regions.unique()) == 6
    walks = [torch.einsum("ij,j...->i...", power, x) for power in (matrix, matrix @ matrix)]
    expected = torch.cat(walks, -1) @ (mix := torch.randn(3, 6)).T
    assert_close(learned.convolve(x, mix), expected)

    source, target, weight = learned.heaviest(2)
    assert weight == pytest.approx(matrix.topk(2).values.flatten().tolist())
    assert weight == pytest.approx(matrix[target, source].tolist())
    assert np.array_equal(target, np.arange(SENSORS).repeat(2))
    assert len(learned.heaviest(99).weight) == (~apart).sum()

    cluster = (layer.regions % 2).nonzero().flatten().flip(0)
    assert_close(layer(cluster).convolve(x[cluster], mix), expected[cluster])
