import itertools

import numpy as np
import pytest
import torch
from scipy import sparse

from stgnn.nn.embedding import EMBEDDERS
from stgnn.nn.embedding.fit import embed_graph
from stgnn.nn.embedding.node2vec import random_walks
from tests.synthetic import ADJACENCY, graph_of


@pytest.mark.parametrize("method", list(EMBEDDERS))
def test_vectors_repeat_and_leave_the_random_state_alone(method):
    state, graph = torch.get_rng_state(), graph_of(ADJACENCY)
    with torch.no_grad():
        vectors = embed_graph(graph, method, 3, seed=1)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(vectors, embed_graph(graph, method, 3, seed=1))
    assert not torch.equal(vectors, embed_graph(graph, method, 3, seed=2))
    assert vectors.isfinite().all()
    assert vectors.any(dim=1).tolist() == [True] * 5 + [False]


@pytest.mark.parametrize("adjacency", [torch.zeros(3, 3), torch.ones(1, 1)])
def test_a_graph_without_links_gives_zeros(adjacency):
    vectors = embed_graph(graph_of(adjacency), "gae", 4, seed=0)
    assert torch.equal(vectors, torch.zeros(len(adjacency), 4))


def test_walks_follow_the_weights_and_lean_outward():
    # A triangle, and a tail of twice the weight from sensor 1.
    weights = np.zeros((5, 5))
    for pair in itertools.permutations(range(3), 2):
        weights[pair] = 1
    weights[1, 3] = weights[3, 1] = 2
    walks = random_walks(sparse.csr_array(weights), np.random.default_rng(0))
    assert weights[walks[:, :-1], walks[:, 1:]].all()
    last, here, there = (walks[:, at:][:, : walks.shape[1] - 2] for at in range(3))
    onward = there[(last == 0) & (here == 1)]
    np.testing.assert_allclose(
        np.bincount(onward) / len(onward), [1 / 6, 0, 1 / 6, 4 / 6], atol=0.04
    )
