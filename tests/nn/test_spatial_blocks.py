import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from stgnn.graphs import propagation
from stgnn.graphs.backend import dgl
from stgnn.graphs.partitions import partition
from stgnn.nn import products
from stgnn.nn.spatial import BLOCKS
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, take_side_loss
from stgnn.nn.spatial.relational import heterograph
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


def sage(block, x):
    return linear_of(block.mix, [I, rows_to_one(W)], x)


def gin(block, x):
    return block.second(linear_of(block.first, [W + (1 + block.extra_share) * I], x).relu())


def ggnn(block, x):
    state = block.start(x)
    for _ in range(2):
        down, up = (times(rows_to_one(links), state) for links in (ADJACENCY, ADJACENCY.T))
        reset, update = block.gates([down, up, state]).sigmoid().chunk(2, -1)
        state = (1 - update) * state + update * block.candidate([down, up, reset * state]).tanh()
    return state


def ecc(block, x):
    """With a matrix for each pair. This graph has no lengths."""
    attributes = torch.stack([ADJACENCY.T, ADJACENCY, 0 * W], -1)
    own, plain, *filters = block.mix.weight.chunk(6, dim=1)
    matrices = plain + torch.einsum("ijk,koc->ijoc", block.weigh(attributes), torch.stack(filters))
    heard = torch.einsum("ij,ijoc,jbtc->ibto", rows_to_one(W), matrices, x)
    return x @ own.T + heard + block.mix.bias


def monet(block, x):
    """This graph has no coordinates."""
    root = (1 + W.sum(1)).rsqrt()
    u = torch.stack([root.expand(6, 6), root[:, None].expand(6, 6)], -1)
    bells = [
        (-(((u - centre) / log_width.exp()) ** 2).sum(-1) / 2).exp()
        for centre, log_width in zip(block.centres, block.log_widths, strict=True)
    ]
    return linear_of(block.mix, [I, *(rows_to_one(W) * bell for bell in bells)], x)


def most_around(by_pair):
    return by_pair.masked_fill((W + I == 0)[:, :, None, None, None], -torch.inf).amax(1)


def edgeconv(block, x):
    return block.own(x) + most_around(block.difference(x[None] - x[:, None]))


def gaan(block, x):
    layers = block.query, block.key, block.value
    query, key, value = (layer(x).unflatten(-1, (4, 8)) for layer in layers)
    scores = torch.einsum("ibthc,jbthc->ijbth", query, key) + (W + I).log()[..., None, None, None]
    heads = torch.einsum("ijbth,jbthc->ibthc", scores.softmax(1), leaky_relu(value, 0.1))
    gates = block.gate([x, most_around(block.pooled(x)[None]), times(rows_to_one(W), x)]).sigmoid()
    return block.mix([x, (gates[..., None] * heads).flatten(-2)])


def spectral(block, x):
    """All the modes of so small a graph are kept, so the triangles span 0 to 2."""
    values, vectors = torch.linalg.eigh(I - normalised(W))
    bands = [(1 - (values - peak).abs() / 0.5).relu() for peak in (0, 0.5, 1, 1.5)]
    return block.own(x) + block.mix([times(vectors * band @ vectors.T, x) for band in bands])


def district(block, x):
    """At one level, 3 and 4 pair up, and then 1 and 2, whose cuts are 1.31 and 1.14."""
    members = torch.eye(4)[[0, 1, 1, 2, 2, 3]]
    pool, between = rows_to_one(members.T), members.T @ W @ members * (1 - torch.eye(4))
    return linear_of(block.mix, [I, members @ pool, members @ rows_to_one(between) @ pool], x)


def relational(block, x):
    ways = zip(block.maps, [LINKS.T, LINKS], strict=True)
    return torch.cat([linear_of(mix, [links, links.sum(1).diag()], x) for mix, links in ways], -1)


FORMULAS = {
    "diffusion": diffusion,
    "cheb": cheb,
    "gcn": gcn,
    "gae": gae,
    "gat": gat,
    "partition": flow,
    "sage": sage,
    "gin": gin,
    "ggnn": ggnn,
    "ecc": ecc,
    "monet": monet,
    "edgeconv": edgeconv,
    "gaan": gaan,
    "spectral": spectral,
    "district": district,
    "relational": relational,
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
@pytest.mark.parametrize("name", list(BLOCKS))
def test_a_block_equals_its_dense_formula_in_value_and_gradients(name, channels):
    block = build(name, channels=channels, levels=1)
    x = torch.randn(6, 2, 3, channels, requires_grad=True)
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
        ("sage", {}, [3, 4, 5]),
        ("sage", {"depth": 3}, [1, 2, 3, 4, 5, 6, 7]),
        ("gin", {}, [3, 4, 5]),
        ("gaan", {}, [3, 4, 5]),
        ("ggnn", {"hops": 3}, [1, 2, 3, 4, 5, 6, 7]),
        ("ecc", {}, [3, 4, 5]),
        ("monet", {}, [3, 4, 5]),
        ("edgeconv", {}, [3, 4, 5]),
        ("spectral", {"modes": 3}, list(range(9))),
        ("relational", {}, [3, 4, 5]),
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


@pytest.mark.parametrize("jumping", ["join", "max", "last"])
def test_a_stack_reads_its_blocks_as_jumping_says(jumping):
    stack, x = build("gcn", depth=2, jumping=jumping), torch.randn(6, 2, 4)
    near = gcn(stack.blocks[0], x).relu()
    far = gcn(stack.blocks[1], near).relu()
    read = {"join": torch.cat([near, far], -1), "max": near.maximum(far), "last": far}[jumping]
    assert_close(stack(graph_of(ADJACENCY), x), stack.mix(read))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("adjacency", [ADJACENCY, 0 * ADJACENCY, torch.ones(1, 1)], ids=len)
@pytest.mark.parametrize("name", list(BLOCKS))
def test_a_block_trains_in_bfloat16_on_any_graph(name, adjacency, dtype):
    block, x = build(name, adjacency), torch.randn(len(adjacency), 3, 4).to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        out = block(graph_of(adjacency), x)
    out.sum().backward()
    assert_close(out.float(), block(graph_of(adjacency), x.float()), atol=0.15, rtol=0.1)
    assert x.grad.isfinite().all()


def test_the_relations_are_those_that_dgl_passes_messages_along():
    typed, x = heterograph(graph_of(ADJACENCY)), torch.randn(6, 4)
    assert sorted(typed.etypes) == ["downstream", "upstream"]
    for name, links in [("upstream", LINKS.T), ("downstream", LINKS)]:
        summed = dgl.ops.u_mul_e_sum(typed[name], x, typed.edges[name].data["weight"])
        assert_close(summed, links @ x)
