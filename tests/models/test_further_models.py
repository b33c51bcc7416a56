"""GaAN, Structural-RNN, and what the further blocks ask of a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import stgnn
from stgnn.graphs.graph import GraphSequence
from stgnn.models import MODELS
from stgnn.nn.cells import LateResetGRU
from stgnn.nn.spatial.block import BlockSettings, BlockSpec
from tests.synthetic import (
    ADJACENCY,
    ARCHITECTURES,
    chain,
    daily_pattern,
    fit,
    graph_of,
    network_of,
    values_of,
    with_values,
)

NETWORK = network_of(daily_pattern(), chain(5))


def test_gaans_cell_resets_after_the_block_which_hears_only_the_neighbours_state():
    torch.manual_seed(0)
    cell, graph = LateResetGRU(3, 4, BlockSpec(BlockSettings(spatial="gaan"))), graph_of(ADJACENCY)
    x, state = torch.randn(6, 2, 3), torch.randn(6, 2, 4)
    heard = cell.from_state(graph, torch.cat([x, state], -1))
    own, others = (it.chunk(3, -1) for it in (cell.from_input(graph, x) + cell.bias, heard))
    reset, update = (own[0] + others[0]).sigmoid(), (own[1] + others[1]).sigmoid()
    expected = update * state + (1 - update) * (own[2] + reset * others[2]).tanh()
    graphs = GraphSequence({0: graph}, np.zeros(2, int), graph.sensors)
    assert_close(cell(graphs, x, (state,))[0], expected)

    x[2] += 1
    moved = cell.from_state(graph, torch.cat([x, state], -1)) != heard
    assert moved.any((1, 2)).nonzero().flatten().tolist() == [2]


def test_structural_rnn_hears_one_link_upstream_and_one_downstream():
    model = fit(NETWORK, "structural-rnn", steps=2)
    changed = with_values(NETWORK, values_of(NETWORK) * [1, 1, 3, 1, 1])
    before, after = (model.forecast(data)["forecast"] for data in (NETWORK, changed))
    assert (before != after)[::3].tolist() == [False, True, True, True, False]


@pytest.mark.parametrize("spatial", ["monet", "ecc"])
def test_a_model_keeps_the_coordinates_that_its_block_reads(spatial):
    def at(x):
        places = {"x": ("sensor", x), "y": ("sensor", np.zeros(5))}
        return replace(NETWORK, dataset=NETWORK.dataset.assign_coords(places))

    model = fit(placed := at([0.0, 1, 2, 5, 6]), spatial=spatial, steps=3)
    model.save("model")
    loaded, expected = stgnn.Forecaster.load("model"), model.forecast(placed)
    pd.testing.assert_frame_equal(loaded.forecast(NETWORK), expected)
    graph = loaded.fitted.graph.over(NETWORK, np.arange(3)).snapshots.graph(0)
    assert graph.snapshot.ndata["x"].tolist() == [0, 1, 2, 5, 6]


def test_a_network_whose_x_and_y_are_text_trains_and_saves():
    labels = dict.fromkeys("xy", ("sensor", list("ABCDE")))
    model = fit(replace(NETWORK, dataset=NETWORK.dataset.assign_coords(labels)), steps=1)
    model.save("model")
    assert stgnn.Forecaster.load("model").forecast(NETWORK)["forecast"].notna().all()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_block_that_spans_the_graph_keeps_its_model_off_clusters(name):
    assert not MODELS[name].configure("tuned", {"spatial": "spectral"}).trains_on_clusters


@pytest.mark.parametrize("name", ["graph-wavenet", "astgcn", "gaan"])
def test_depth_stacks_the_models_own_block(name):
    sizes = [
        fit(NETWORK, name, steps=1, depth=depth).inspect()["parameters"] for depth in (1, 2, 3)
    ]
    assert sizes[0] < sizes[1] < sizes[2]
