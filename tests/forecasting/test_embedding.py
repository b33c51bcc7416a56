import itertools

import numpy as np
import pytest

import stgnn
from tests.synthetic import chain, edge_list, network_of


@pytest.mark.parametrize("variational", [False, True])
def test_an_autoencoder_proposes_the_links_left_out_of_tight_groups(variational):
    left_out = [(0, 1), (8, 9), (16, 17)]
    pairs = [pair for pair in itertools.combinations(range(32), 2) if pair[0] // 8 == pair[1] // 8]
    network = network_of(
        np.ones((9, 32)), edge_list([pair for pair in pairs if pair not in left_out])
    )
    embedding = stgnn.embed(network, variational=variational)
    assert embedding.vectors.shape == (32, 16)
    assert embedding.auc > 0.9
    proposed = embedding.missing_links(3).sort_values("source")[["source", "target"]]
    assert (
        proposed.to_numpy().tolist()
        == edge_list(left_out)[["source", "target"]].to_numpy().tolist()
    )


def test_a_graph_with_too_few_links_is_refused():
    with pytest.raises(stgnn.StgnnError, match="at least 10 linked pairs"):
        stgnn.embed(network_of(np.ones((9, 4)), chain(4)))
