"""Fitting an embedding method to a graph."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from stgnn.graphs.graph import Graph
from stgnn.nn.embedding import EMBEDDERS
from stgnn.nn.embedding.embedder import Embedder

FEWEST_STEPS, MOST_STEPS, LINK_STEPS = 60, 200, 4_000_000
"""A step visits every link, so a large graph gets fewer steps, and longer ones."""
TOTAL_RATE = 2.0


def embed_graph(graph: Graph, method: str, dimensions: int, seed: int) -> Tensor:
    """(sensors, dimensions), all 0 for a sensor with no link. It ignores direction.

    The same arguments give the same vectors, and torch's random state is left as it was.
    """
    kind = EMBEDDERS[method]
    linked = torch.from_numpy(graph.undirected.sum(axis=1) > 0)
    if not linked.any():
        return torch.zeros(graph.size, dimensions)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        embedder = kind(graph, dimensions)
        _descend(embedder, min(MOST_STEPS, max(FEWEST_STEPS, LINK_STEPS // graph.undirected.nnz)))
    with torch.no_grad():
        return embedder.eval().vectors() * linked[:, None]


def _descend(embedder: Embedder, steps: int) -> None:
    """Adam by torch's function, since its class takes longer to import than most fits take."""
    weights: list[Tensor] = list(embedder.parameters())
    means, squares = ([torch.zeros_like(it) for it in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    for _ in range(steps):
        with torch.enable_grad():
            gradients = [it.contiguous() for it in torch.autograd.grad(embedder.loss(), weights)]
        with torch.no_grad():
            adam(
                weights, gradients, means, squares, [], counts,
                lr=TOTAL_RATE / steps, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0,
                fused=True, amsgrad=False, maximize=False,
            )  # fmt: skip
