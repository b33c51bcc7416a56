import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import softplus

from stgnn.graphs.graph import Graph
from stgnn.nn.embedding.embedder import Embedder, learned_rows

WALKS, LENGTH, CONTEXT = 4_000, 20, 4
"""Walks in all, or one from each sensor if that is more; sensors on each; how far a pair spans."""
OUTWARD = 2.0
"""How much likelier a step is if it leaves the last sensor's neighbours: 1 / q, with p = 1."""
FEWEST_PAIRS, MOST_PAIRS = 2_000, 30_000


class Node2Vec(Embedder):
    """Grover and Leskovec: sensors that are near on biased random walks get like vectors.

    P(i and j are near on a walk, not a random pair) = sigmoid(z_i . z_j)
    """

    def __init__(self, graph: Graph, dimensions: int) -> None:
        super().__init__(graph, dimensions)
        self.rows = learned_rows(graph.size, dimensions)
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        self.walks = torch.from_numpy(random_walks(graph.undirected, random))

    def loss(self) -> Tensor:
        count = (min(MOST_PAIRS, max(FEWEST_PAIRS, 4 * self.graph.size)),)
        walk, place = torch.randint(len(self.walks), count), torch.randint(LENGTH - CONTEXT, count)
        later = place + torch.randint(1, CONTEXT + 1, count)
        ends = (
            self.walks[walk, place],
            self.walks[walk, later],
            torch.randint(self.graph.size, count),
        )
        own, near, stranger = (self.rows.index_select(0, it) for it in ends)
        return (softplus(-(own * near).sum(1)) + softplus((own * stranger).sum(1))).mean()

    def vectors(self) -> Tensor:
        return self.rows


def random_walks(weights: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """(walks, LENGTH), from the sensors that have links. Steps follow the weights and OUTWARD.

    DGL's sampler is not used: it adds the calling thread's number to its seed, so does not repeat.
    """
    totals = weights.sum(axis=1)
    # Each sensor's shares add up to 1, so its links fill one unit of this line.
    line = np.cumsum(weights.data / totals.repeat(np.diff(weights.indptr)))
    unit = np.cumsum(totals > 0) - 1

    def step(here: np.ndarray) -> np.ndarray:
        link = line.searchsorted(unit[here] + random.random(len(here)))
        return weights.indices[link.clip(weights.indptr[here], weights.indptr[here + 1] - 1)]

    starts = np.flatnonzero(totals)
    starts = np.resize(starts, max(WALKS, len(starts)))
    path = [starts, step(starts)]
    while len(path) < LENGTH:
        last, here = path[-2:]
        there, undecided = np.empty_like(starts), np.arange(len(starts))
        while len(undecided):
            there[undecided] = drawn = step(here[undecided])
            stays_near = (drawn == last[undecided]) | (weights[last[undecided], drawn] > 0)
            undecided = undecided[stays_near & (random.random(len(drawn)) > 1 / OUTWARD)]
        path.append(there)
    return np.stack(path, axis=1)
