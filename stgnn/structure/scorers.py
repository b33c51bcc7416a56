"""Ways to score how likely two sensors are to be linked. None holds a sensor-by-sensor matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from stgnn.graphs.builders import Links
from stgnn.structure.snapshot import as_matrix, degrees

PAIRS_AT_ONCE, CELLS_AT_ONCE = 8192, 2_000_000
Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Scorer:
    """The score of sensors i and j is left[i] . right[j]."""

    left: Matrix
    right: Matrix
    over_union: bool = False
    """If the rows mark neighbours: whether to divide by the number that either sensor has."""

    def pairs(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        parts = np.array_split(np.arange(len(one)), 1 + len(one) // PAIRS_AT_ONCE)
        products = [(self.left[one[it]] * self.right[other[it]]).sum(axis=1) for it in parts]
        scores = np.concatenate(products)
        if not self.over_union or not len(one):
            return scores
        # The two sensors of a linked pair do not count as each other's neighbours.
        return scores / (self._union(scores, one, other) - 2 * self.left[one, other]).clip(1)

    def best_pairs(self, count: int, among: np.ndarray, taken: sparse.csr_array) -> Links:
        """The highest scores of the pairs of some sensors that are not `taken`, each pair once."""
        found = []
        for rows in np.array_split(among, 1 + len(among) ** 2 // CELLS_AT_ONCE):
            columns = among[among.searchsorted(rows[0]) :]
            scores = self.left[rows] @ self.right[columns].T
            scores = scores.toarray() if sparse.issparse(scores) else scores
            if self.over_union:
                scores /= self._union(scores, rows[:, None], columns).clip(1)
            free = (rows[:, None] < columns) & ~(taken[rows][:, columns] != 0).toarray()
            best = np.flatnonzero(free)[pd.Series(scores[free]).nlargest(count).index]
            row, column = np.unravel_index(best, scores.shape)
            found.append((rows[row], columns[column], scores[row, column]))
        links = Links(*map(np.concatenate, zip(*found, strict=True)))
        return links.where(np.argsort(-links.weight, kind="stable")[:count])

    def _union(self, shared: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        sizes = degrees(self.left)
        return sizes[one] + sizes[other] - shared


Method = Callable[[sparse.csr_array], Scorer]
"""Learns from the symmetric weights of a graph."""


def jaccard(weights: sparse.csr_array) -> Scorer:
    """The share of two sensors' neighbours that both have."""
    linked = weights.sign()
    return Scorer(linked, linked, over_union=True)


def adamic_adar(weights: sparse.csr_array) -> Scorer:
    """The neighbours that both have, each counted as 1 / log(its number of links)."""
    linked, rarity = weights.sign(), 1 / np.log(degrees(weights).clip(2))
    return Scorer(linked @ sparse.diags_array(rarity), linked)


BY_NEIGHBOURS: dict[str, Method] = {"jaccard": jaccard, "adamic-adar": adamic_adar}
"""Their score for a pair is the same with its own link as without."""


def embedded(weights: sparse.csr_array, method: str, dimensions: int, seed: int) -> Scorer:
    """The product of two sensors' vectors, which are the rows of `left`."""
    import torch

    from stgnn.graphs.graph import Graph
    from stgnn.nn.embedding.fit import embed_graph

    links = weights.tocoo()
    source, target = (torch.from_numpy(ends).long() for ends in links.coords)
    graph = Graph.from_links(source, target, torch.from_numpy(links.data), weights.shape[0])
    vectors = embed_graph(graph, method, dimensions, seed).double().numpy()
    return Scorer(vectors, vectors)


def listed(edges: pd.DataFrame, sensors: pd.Index) -> Scorer:
    """The heavier of a pair's two weights in an edge list, or 0."""
    weights = as_matrix(edges, sensors)
    return Scorer(weights.maximum(weights.T), sparse.eye_array(len(sensors), format="csr"))
