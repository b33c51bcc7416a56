import numpy as np
import pytest

import stgnn
from stgnn.nn.embedding import EMBEDDERS
from tests.structure.helpers import LEFT_OUT, cliques, linked, positions
from tests.synthetic import chain, network_of


@pytest.mark.parametrize("variational", [False, True])
def test_an_autoencoder_proposes_the_links_left_out_of_tight_groups(variational):
    network = linked([pair for pair in cliques(8, 8, 8, 8) if pair not in LEFT_OUT], 32)
    embedding = stgnn.embed(network, variational=variational)
    assert embedding.vectors.shape == (32, 16)
    assert embedding.auc > 0.9
    assert positions(embedding.missing_links(3)) == LEFT_OUT


def test_a_graph_with_too_few_links_is_refused():
    with pytest.raises(stgnn.StgnnError, match="at least 10 linked pairs"):
        stgnn.embed(network_of(np.ones((9, 4)), chain(4)))


@pytest.mark.parametrize("method", list(EMBEDDERS))
def test_the_most_alike_sensors_are_those_of_the_same_group(method):
    table = stgnn.graph(linked(cliques(8, 8, 8), 25)).embeddings(method).table
    table = table.set_index("sensor_id")
    assert table.loc["s024"].isna().all()
    alike = table.filter(like="alike_")[:24].map(table.index.get_loc).to_numpy()
    assert (alike // 8 == np.arange(24)[:, None] // 8).all()
    assert (alike != np.arange(24)[:, None]).all()
    one, other = table.filter(regex=r"^z").to_numpy()[[0, alike[0, 0]]]
    cosine = one @ other / np.linalg.norm(one) / np.linalg.norm(other)
    assert table["similarity_1"].iloc[0] == pytest.approx(cosine)
