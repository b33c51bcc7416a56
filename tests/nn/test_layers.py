import pytest
import torch
from torch.testing import assert_close

from stgnn.graphs.graph import GraphSequence
from stgnn.nn.attention import AttendedCheb, SensorAttention
from stgnn.nn.cells import GraphGRU, GraphLSTM
from stgnn.nn.layers import Dropout
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.temporal import GatedTimeConv, TanhGate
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


def test_dropout_masks_are_unrelated_and_follow_the_seed_whatever_came_before():
    layer, x = Dropout(0.37), torch.ones(100_000)
    torch.manual_seed(0)
    first, second = layer(x), layer(x)
    assert abs(torch.stack([first, second]).corrcoef()[0, 1]) < 0.02
    layer(torch.ones(3_000_000))
    torch.manual_seed(0)
    assert torch.equal(layer(x), first)


@pytest.mark.parametrize("channels", [2, 4, 6])
def test_the_gated_convolution_adds_its_newest_step_at_any_width(channels):
    layer, x = GatedTimeConv(channels, 4, kernel=2), torch.randn(6, 2, 3, channels)
    pairs = torch.cat([x[:, :, :-1], x[:, :, 1:]], -1)
    expected = (layer.signal(pairs) + layer.align(x[:, :, 1:])) * layer.opening(pairs).sigmoid()
    assert_close(layer(x), expected)


def test_the_tanh_gate_follows_its_equation_in_value_and_gradients():
    layer, x = TanhGate(3), torch.randn(6, 2, 4, 3, requires_grad=True)
    pairs = torch.cat([x[:, :, :-2], x[:, :, 2:]], -1)
    outs = (
        layer(x, stride=1, dilation=2),
        layer.signal(pairs).tanh() * layer.opening(pairs).sigmoid(),
    )
    assert_close(*outs)
    assert_close(*(torch.autograd.grad(it.square().sum(), [x, *layer.parameters()]) for it in outs))


def test_the_gru_follows_its_equations():
    cell, graphs = GraphGRU(2, 3, BlockSpec()), sequence([0])
    x, h = torch.randn(6, 1, 2), torch.randn(6, 1, 3)
    from_x = cell.from_input(GRAPH, x) + cell.bias
    r, u = (from_x[..., :6] + cell.from_state(GRAPH, h)).sigmoid().chunk(2, -1)
    c = (from_x[..., 6:] + cell.from_reset_state(GRAPH, r * h)).tanh()
    assert_close(cell(graphs, x, (h,))[0], u * h + (1 - u) * c)


def test_the_lstm_follows_its_equations_in_value_and_gradients():
    cell, graphs = GraphLSTM(2, 3, BlockSpec()), sequence([0])
    x, h, c = inputs = [torch.randn(6, 1, width, requires_grad=True) for width in (2, 3, 3)]
    i, f, o, g = (cell.from_input(GRAPH, x) + cell.from_state(GRAPH, h) + cell.bias).chunk(4, -1)
    memory = f.sigmoid() * c + i.sigmoid() * g.tanh()
    states = torch.cat(cell(graphs, x, (h, c))), torch.cat([o.sigmoid() * memory.tanh(), memory])
    assert_close(*states)
    assert_close(*(torch.autograd.grad(it.square().sum(), [*inputs, cell.bias]) for it in states))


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
