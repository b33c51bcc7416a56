import pytest
import torch
from torch.nn.functional import conv1d
from torch.testing import assert_close

from stgnn.graphs.graph import GraphSequence
from stgnn.nn.attention import AttendedCheb, SensorAttention
from stgnn.nn.cells import GraphGRU, GraphLSTM
from stgnn.nn.layers import Dropout
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.temporal import TimeConv
from tests.synthetic import ADJACENCY, graph_of

GRAPH = graph_of(ADJACENCY)


def sequence(in_force):
    return GraphSequence(
        {0: GRAPH, 1: graph_of(ADJACENCY**3)}, torch.tensor(in_force).numpy(), torch.arange(6)
    )


def test_dropout_drops_its_rate_and_keeps_the_mean():
    out = Dropout(0.3)(torch.ones(400_001))
    assert (out == 0).float().mean().item() == pytest.approx(0.3, abs=0.005)
    assert out.mean().item() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(99)).all()


def test_the_time_convolution_equals_conv1d():
    layer, x = TimeConv(3, 5, kernel=3, stride=2, padding=1), torch.randn(2, 4, 7, 3)
    kernel = layer.linear.weight.view(5, 3, 3).mT
    expected = conv1d(x.flatten(0, 1).mT, kernel, layer.linear.bias, stride=2, padding=1).mT
    assert_close(layer(x).flatten(0, 1), expected)


def test_the_gru_follows_its_equations():
    cell, graphs = GraphGRU(2, 3, BlockSpec()), sequence([0])
    x, h = torch.randn(6, 1, 2), torch.randn(6, 1, 3)
    from_x = cell.from_input(GRAPH, x) + cell.bias
    r, u = (from_x[..., :6] + cell.from_state(GRAPH, h)).sigmoid().chunk(2, -1)
    c = (from_x[..., 6:] + cell.from_reset_state(GRAPH, r * h)).tanh()
    assert_close(cell(graphs, cell.drive(graphs, x), (h,))[0], u * h + (1 - u) * c)


def test_the_lstm_follows_its_equations():
    cell, graphs = GraphLSTM(2, 3, BlockSpec()), sequence([0])
    x, h, c = torch.randn(6, 1, 2), torch.randn(6, 1, 3), torch.randn(6, 1, 3)
    i, f, o, g = (cell.from_input(GRAPH, x) + cell.from_state(GRAPH, h) + cell.bias).chunk(4, -1)
    memory = f.sigmoid() * c + i.sigmoid() * g.tanh()
    assert_close(cell(graphs, cell.drive(graphs, x), (h, c)), (o.sigmoid() * memory.tanh(), memory))


def test_attention_among_sensors_follows_its_equations_and_sums_to_one_over_senders():
    layer, x = SensorAttention(6, 4, 3), 0.3 * torch.randn(6, 2, 4, 3)
    steps, sensors = layer.among_steps, layer.among_sensors
    left = torch.einsum("nbtc,n,cm->btm", x, steps.over_others, steps.to_others)
    right = torch.einsum("c,nbtc->bnt", steps.over_channels, x)
    among_steps = (steps.mix @ (left @ right + steps.bias).sigmoid()).softmax(1)
    attended = torch.einsum("nbsc,bst->nbtc", x, among_steps)
    left = torch.einsum("nbsc,s,ct->bnt", attended, sensors.over_others, sensors.to_others)
    right = torch.einsum("c,nbtc->btn", sensors.over_channels, attended)
    expected = (sensors.mix @ (left @ right + sensors.bias).sigmoid()).softmax(1)
    assert_close(layer(x), expected.mT)
    assert_close(layer(x).sum(2), torch.ones(2, 6))


@pytest.mark.parametrize("in_force", [[[0, 0], [0, 0]], [[0, 0], [1, 1]], [[0, 1], [1, 1]]])
def test_attention_is_masked_by_each_steps_chebyshev_matrices(in_force):
    layer, graphs = AttendedCheb(3, 5, hops=2), sequence(in_force)
    x, attention = torch.randn(6, 2, 2, 3), torch.rand(2, 6, 6)
    out = layer(graphs, attention, x)
    for window, step in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        first = graphs.snapshots[in_force[window][step]].laplacian(torch.eye(6))
        matrices = [torch.eye(6), first, 2 * first @ first - torch.eye(6)]
        terms = [(matrix * attention[window]) @ x[:, window, step] for matrix in matrices]
        assert_close(out[:, window, step], torch.cat(terms, -1) @ layer.mix.weight.T)
