import pytest
import torch
from torch.testing import assert_close

from stgnn.graphs.backend import dgl
from stgnn.graphs.graph import GraphSequence, operator
from tests.synthetic import ADJACENCY, graph_of


def value_and_gradients(function, *inputs):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    out = function(*inputs)
    probe = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
    return out, *torch.autograd.grad((out * probe).sum(), inputs)


def dense(links, x, scale):
    matrix = torch.zeros(6, 6).index_put((links.target, links.source), links.weight * scale)
    return torch.einsum("ij,j...->i...", matrix, x)


def through_dgl(links, x, scale):
    return dgl.ops.u_mul_e_sum(links.graph, x, (links.weight * scale)[:, None, None])


@pytest.mark.parametrize("reference", [dense, through_dgl])
def test_the_operator_equals_its_reference_in_value_and_gradients(reference):
    links = operator(graph_of(ADJACENCY).adjacency.T)
    x, scale = torch.randn(6, 3, 4), torch.rand(len(links.weight))
    assert_close(
        value_and_gradients(links, x, scale),
        value_and_gradients(lambda *inputs: reference(links, *inputs), x, scale),
    )
    assert_close(links(x), torch.einsum("ij,i...->j...", ADJACENCY, x))


def test_walks_average_at_the_receiver():
    graph = graph_of(torch.tensor([[1, 0.5, 0], [0, 1, 1], [0, 0, 1]]))
    x = torch.tensor([[1.0], [2], [4]])
    assert graph.downstream(x).flatten().tolist() == pytest.approx([4 / 3, 3, 4])
    assert graph.upstream(x).flatten().tolist() == pytest.approx([1, 5 / 3, 3])


def test_a_graph_without_links_moves_nothing():
    graph, x = graph_of(torch.zeros(3, 3)), torch.randn(3, 2)
    assert not graph.upstream(x).any()
    assert_close(graph.smoothing(x), x)


def test_the_unit_of_the_weights_does_not_matter():
    x = torch.randn(6, 2)
    assert_close(graph_of(ADJACENCY * 5000).smoothing(x), graph_of(ADJACENCY).smoothing(x))


def test_each_step_of_each_window_gets_its_own_snapshot_in_one_call_for_each():
    snapshots = {3: graph_of(ADJACENCY), 7: graph_of(ADJACENCY.T)}
    in_force = torch.tensor([[3, 3, 7], [7, 3, 7]]).numpy()
    x, calls = torch.randn(6, 2, 3, 4), []

    def block(graph, x):
        calls.append(graph)
        return graph.upstream(x)

    mixed = GraphSequence(snapshots, in_force, torch.arange(6)).convolve(block, x)
    assert len(calls) == 2
    for window in range(2):
        for step in range(3):
            expected = snapshots[in_force[window, step]].upstream(x[:, window, step])
            assert_close(mixed[:, window, step], expected)
