import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from stgnn.graphs import propagation
from stgnn.graphs.partitions import partition
from stgnn.nn import products
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, take_side_loss
from tests.synthetic import ADJACENCY, graph_of, ids

I = torch.eye(6)  # noqa: E741
LINKS = ADJACENCY * (1 - I)
W = torch.maximum(LINKS, LINKS.T)
PATH = torch.diag(torch.ones(8), 1)


def build(spatial, adjacency=ADJACENCY, channels=4, **settings):
    torch.manual_seed(0)
    settings = BlockSettings(spatial=spatial, **settings)
    spec = BlockSpec(settings, tuple(ids(len(adjacency))), adjacency.nonzero().T.contiguous())
    return spec.build(channels, 8).eval()


def rows_to_one(matrix):
    return matrix / matrix.sum(1, keepdim=True).clamp(1e-12)


def normalised(matrix):
    root = matrix.sum(1).clamp(1e-12).rsqrt()
    return root[:, None] * matrix * root


def times(matrix, x):
    return torch.einsum("ij,j...->i...", matrix, x)


def linear_of(layer, matrices, x):
    return torch.cat([times(matrix, x) for matrix in matrices], -1) @ layer.weight.T + layer.bias


def diffusion(block, x):
    down, up = rows_to_one(ADJACENCY), rows_to_one(ADJACENCY.T)
    return linear_of(block.mix, [I, down, down @ down, up, up @ up], x)


def cheb(block, x):
    laplacian = I - normalised(W)
    scaled = 2 * laplacian / torch.linalg.eigvalsh(laplacian)[-1] - I
    return linear_of(block.mix, [I, scaled, 2 * scaled @ scaled - I], x)


def gcn(block, x):
    return linear_of(block.mix, [normalised(W + I)], x)


def gae(block, x):
    return gcn(block.second, gcn(block.first, x).relu())


def gat(block, x):
    z = block.project(x).unflatten(-1, (4, 2))
    scores = (z * block.as_target).sum(-1)[:, None] + (z * block.as_source).sum(-1)[None]
    weights = leaky_relu(scores, 0.2).exp() * (LINKS.T + I)[:, :, None, None, None]
    return torch.einsum("ijbth,jbthc->ibthc", weights / weights.sum(1, True), z).flatten(-2)


def flow(block, x):
    subsets, out = [I, rows_to_one(LINKS.T), rows_to_one(LINKS)], 0
    for subset, linear, importance in zip(subsets, block.maps, block.importance, strict=True):
        mask = torch.ones(6, 6).index_put(tuple(subset.T.nonzero().T), 1 + importance.change).T
        out = out + times(subset * mask, linear(x))
    return out


FORMULAS = {
    "diffusion": diffusion,
    "cheb": cheb,
    "gcn": gcn,
    "gae": gae,
    "gat": gat,
    "partition": flow,
    "none": lambda block, x: linear_of(block.mix, [I], x),
}


@pytest.fixture(params=["as for small tensors", "as for large ones", "as off the CPU"])
def every_path(request, monkeypatch):
    if request.param == "as for large ones":
        monkeypatch.setitem(products.LEAST_MULTIPLICATIONS, torch.float32, 0)
        monkeypatch.setattr(products, "LEAST_VALUES_TO_CUT", 0)
        monkeypatch.setattr(products, "VALUES_PER_PIECE", 100)
    elif request.param == "as off the CPU":
        monkeypatch.setattr(propagation, "NATIVE_DEVICES", set())


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("channels", [4, 9])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_block_equals_its_dense_formula_in_value_and_gradients(name, channels):
    block, x = build(name, channels=channels), torch.randn(6, 2, 3, channels, requires_grad=True)
    for weight in block.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    probe, results = torch.randn(6, 2, 3, 8), []
    for out in (block(graph_of(ADJACENCY), x), FORMULAS[name](block, x)):
        results.append([out, *torch.autograd.grad((out * probe).sum(), [x, *block.parameters()])])
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "reached"),
    [
        ("diffusion", {}, [2, 3, 4, 5, 6]),
        ("diffusion", {"hops": 3}, [1, 2, 3, 4, 5, 6, 7]),
        ("cheb", {}, [2, 3, 4, 5, 6]),
        ("cheb", {"hops": 1}, [3, 4, 5]),
        ("gcn", {}, [3, 4, 5]),
        ("gae", {}, [2, 3, 4, 5, 6]),
        ("gat", {}, [4, 5]),
        ("partition", {"partition": "uniform"}, [3, 4, 5]),
        ("partition", {"partition": "distance"}, [2, 3, 4, 5, 6]),
        ("partition", {"partition": "centre"}, [3, 4, 5]),
        ("partition", {"partition": "flow"}, [3, 4, 5]),
        ("none", {}, [4]),
    ],
)
def test_an_impulse_travels_the_stated_hops(name, settings, reached):
    block, impulse = build(name, PATH, **settings), torch.zeros(9, 4)
    impulse[4] = 5
    change = block(graph_of(PATH), impulse) - block(graph_of(PATH), 0 * impulse)
    assert (change.abs().sum(1) > 1e-6).nonzero().flatten().tolist() == reached


@pytest.mark.parametrize(("term", "reached"), [(0, 4), (1, 3), (2, 2), (3, 5), (4, 6)])
def test_each_term_of_diffusion_has_its_own_direction(term, reached):
    block, impulse = build("diffusion", PATH), torch.zeros(9, 4)
    impulse[4] = 1
    block.mix.bias.data.zero_()
    block.mix.weight.data *= torch.arange(20) // 4 == term
    assert block(graph_of(PATH), impulse).any(1).nonzero().flatten().tolist() == [reached]


def as_matrices(subsets):
    return [subset(torch.eye(subset.graph.num_nodes())) for subset in subsets]


def test_uniform_and_distance_partitions_equal_their_formulas():
    graph = graph_of(ADJACENCY)
    assert_close(as_matrices(partition(graph, "uniform", 2, None)), [rows_to_one(W + I)])
    second = (W @ W) * (W + I == 0)
    expected = [I, rows_to_one(W), rows_to_one(second)]
    assert_close(as_matrices(partition(graph, "distance", 2, None)), expected)


@pytest.mark.parametrize(("given", "centre"), [(None, 4), (1, 1)])
def test_the_centre_partition_tells_nearer_from_further(given, centre):
    same, nearer, further = as_matrices(partition(graph_of(PATH), "centre", 2, given))
    inward = [[n, n + 1 if n < centre else n - 1] for n in range(9) if n != centre]
    assert nearer.nonzero().tolist() == inward
    assert torch.equal(further > 0, nearer.T > 0)
    assert_close(same + nearer + further, rows_to_one(PATH + PATH.T + torch.eye(9)))


def test_a_link_that_training_never_saw_has_importance_one():
    block = build("partition", PATH)
    block.importance[1].change.data.fill_(4)
    longer = PATH.clone()
    longer[0, 5] = 1
    upstream = partition(graph_of(longer), "flow", 2, None)[1]
    is_new = (upstream.source == 0) & (upstream.target == 5)
    assert (
        block.importance[1](graph_of(longer), upstream).tolist()
        == torch.where(is_new, 1, 5).tolist()
    )


@pytest.mark.parametrize("variational", [False, True])
def test_the_autoencoder_adds_a_loss_in_training_that_reaches_its_weights(variational):
    block, x = build("gae", variational=variational), torch.randn(6, 2, 4)
    block(graph_of(ADJACENCY), x)
    assert take_side_loss(block) == 0
    outputs = [block.train()(graph_of(ADJACENCY), x) for _ in range(2)]
    take_side_loss(block).backward()
    assert all(weight.grad.any() for weight in block.parameters())
    assert torch.equal(*outputs) != variational
    assert not block.side_losses
