"""Fitting an embedding method to a graph."""

import torch
from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.nn.adam import Adam
from stgnn.nn.embedding import EMBEDDERS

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
    steps = min(MOST_STEPS, max(FEWEST_STEPS, LINK_STEPS // graph.undirected.nnz))
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        embedder = kind(graph, dimensions)
        adam = Adam(list(embedder.parameters()))
        for _ in range(steps):
            embedder.loss().backward()
            adam.step(TOTAL_RATE / steps)
    with torch.no_grad():
        return embedder.eval().vectors() * linked[:, None]
