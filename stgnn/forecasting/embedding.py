"""A graph autoencoder fitted to the graph alone: sensor embeddings, and the links it expected."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from stgnn.errors import StgnnError
from stgnn.graphs.graph import Graph
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, take_side_loss
from stgnn.nn.spatial.gae import AutoencoderConv

EPOCHS, RATE = 200, 0.01
HELD_OUT_SHARE = 0.1
LEAST_LINKS = 10
PAIRS_PER_BLOCK = 4_000_000


@dataclass(frozen=True)
class GraphEmbedding:
    vectors: pd.DataFrame
    """A row for each sensor."""
    auc: float
    """How well a first fit told a tenth of the links, held out, from pairs with no link."""
    _links: sparse.csr_array

    def missing_links(self, count: int = 20) -> pd.DataFrame:
        """The likeliest pairs with no link either way: `source`, `target` and `weight`."""
        z, ids, best = self.vectors.to_numpy(), self.vectors.index, []
        block = max(1, PAIRS_PER_BLOCK // len(z))
        for start in range(0, len(z), block):
            logits = z[start : start + block] @ z.T
            free = np.triu(self._links[start : start + block].toarray() == 0, start + 1)
            one, other = np.nonzero(free)
            pairs = {"source": one + start, "target": other, "logit": logits[free]}
            best.append(pd.DataFrame(pairs).nlargest(count, "logit"))
        top = pd.concat(best).nlargest(count, "logit")
        weight = expit(top["logit"].to_numpy())
        return pd.DataFrame(
            {"source": ids[top["source"]], "target": ids[top["target"]], "weight": weight}
        )


def embed(
    network: SensorNetwork,
    *,
    at: Time | None = None,
    dimensions: int = 16,
    variational: bool = False,
    seed: int = 0,
) -> GraphEmbedding:
    """Fit a graph autoencoder to the graph in force `at` a time. It ignores direction."""
    graph = Graph(network.graph(at))
    pairs = sparse.triu(graph.undirected, format="coo")
    if not LEAST_LINKS <= pairs.nnz < graph.size * (graph.size - 1) / 2:
        raise StgnnError(
            f"An autoencoder needs at least {LEAST_LINKS} linked pairs, and some with no link. "
            f"This graph has {pairs.nnz} among {graph.size} sensors."
        )
    random = np.random.default_rng(seed)
    held = random.permutation(pairs.nnz) < HELD_OUT_SHARE * pairs.nnz
    source, target, weight = (torch.from_numpy(part[~held]) for part in (*pairs.coords, pairs.data))
    rest = Graph.from_links(source.long(), target.long(), weight.float(), graph.size)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        trial, final = (_fit(it, dimensions, variational) for it in (rest, graph))

    one, other = random.integers(graph.size, size=(2, 20 * pairs.nnz))
    free = (one != other) & (graph.undirected[one, other] == 0)
    one, other = np.r_[pairs.row[held], one[free]], np.r_[pairs.col[held], other[free]]
    auc = roc_auc_score(np.arange(len(one)) < held.sum(), (trial[one] * trial[other]).sum(axis=1))
    return GraphEmbedding(pd.DataFrame(final, network.sensors.index), float(auc), graph.undirected)


def _fit(graph: Graph, dimensions: int, variational: bool) -> np.ndarray:
    spec = BlockSpec(BlockSettings(variational=variational, reconstruction=1))
    encoder = AutoencoderConv(2 * dimensions, dimensions, spec, hidden=2 * dimensions)
    # A learned row for each sensor is a one-hot input, without its sensors^2 of memory.
    x = torch.nn.Parameter(0.1 * torch.randn(graph.size, 2 * dimensions))
    adam = torch.optim.Adam([x, *encoder.parameters()], RATE)
    for _ in range(EPOCHS):
        encoder(graph, x)
        adam.zero_grad()
        torch.as_tensor(take_side_loss(encoder)).backward()
        adam.step()
    return encoder.eval()(graph, x).detach().double().numpy()
