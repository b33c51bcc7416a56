"""Which sensors are alike? A vector for each, learned from the graph alone."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from stgnn.errors import StgnnError
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.structure.scorers import Scorer, embedded
from stgnn.structure.snapshot import Snapshot
from stgnn.structure.trial import Trial

USUAL_METHOD, DIMENSIONS, ALIKE = "node2vec", 16, 5


@dataclass(frozen=True)
class Embeddings:
    table: pd.DataFrame
    """`sensor_id`, the most alike others as `alike_1`, `similarity_1`, ..., then `z1`, `z2`, ...

    A similarity is the cosine of two vectors. A sensor with no link has blanks.
    """
    method: str
    notes: list[str]


def embeddings(snapshot: Snapshot, method: str, dimensions: int, seed: int) -> Embeddings:
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    vectors = embedded(snapshot.undirected, method, dimensions, seed).left
    if not (linked := vectors.any(axis=1)).any():
        raise StgnnError("Embeddings are learned from links, and this graph has none.")
    ids, vectors = snapshot.sensors[linked], vectors[linked]
    # Chords between unit vectors sort as cosines do, and their search needs little memory.
    search = NearestNeighbors(n_neighbors=min(ALIKE, len(ids) - 1)).fit(normalize(vectors))
    chords, nearest = search.kneighbors()
    columns: dict[str, ArrayLike] = {}
    for rank, (chord, other) in enumerate(zip(chords.T, nearest.T, strict=True), 1):
        columns |= {f"alike_{rank}": ids[other], f"similarity_{rank}": 1 - chord**2 / 2}
    columns |= {f"z{number}": values for number, values in enumerate(vectors.T, 1)}
    table = pd.DataFrame(columns, ids).reindex(snapshot.sensors).reset_index(names="sensor_id")
    notes = [f"By {method}, in {dimensions} dimensions, from the links alone."]
    if not linked.all():
        notes.append(f"Sensors with no link, and so no vector: {(~linked).sum():,}.")
    return Embeddings(table, method, notes)


@dataclass(frozen=True)
class GraphEmbedding:
    vectors: pd.DataFrame
    """A row for each sensor."""
    auc: float
    """How well a first fit told a tenth of the links, held out, from pairs with no link."""
    _trial: Trial

    def missing_links(self, count: int = 20) -> pd.DataFrame:
        """The likeliest pairs with no link either way: `source`, `target` and `weight`."""
        z = self.vectors.to_numpy()
        best = Scorer(z, z).best_pairs(count, np.arange(len(z)), self._trial.weights)
        return best._replace(weight=expit(best.weight)).named(self.vectors.index)


def embed(
    network: SensorNetwork,
    *,
    at: Time | None = None,
    dimensions: int = DIMENSIONS,
    variational: bool = False,
    seed: int = 0,
) -> GraphEmbedding:
    """Fit a graph autoencoder to the graph in force `at` a time. It ignores direction."""
    trial = Trial(Snapshot(network, at=at).undirected, seed)
    fit = partial(
        embedded, method="vgae" if variational else "gae", dimensions=dimensions, seed=seed
    )
    vectors = pd.DataFrame(fit(trial.weights).left, network.sensors.index)
    return GraphEmbedding(vectors, trial.auc(fit), trial)
