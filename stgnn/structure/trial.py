"""Holding links out, to score each by a method that has not seen it."""

from collections.abc import Iterator
from math import comb

import numpy as np
from scipy import sparse

from stgnn.errors import StgnnError
from stgnn.structure.scorers import BY_NEIGHBOURS, Method, Scorer
from stgnn.structure.snapshot import degrees

LEAST_LINKS, HELD_OUT_SHARE, FOLDS = 10, 0.1, 5
DRAWN_PAIRS = 50_000


class Trial:
    """A graph's linked pairs, a tenth of them held out, and pairs with no link.

    A pair stands for both of its directions, so one cannot give the other away. A sensor with no
    link is in no pair, since ruling it out is too easy.
    """

    def __init__(self, weights: sparse.csr_array, seed: int) -> None:
        self.weights, self.pairs = weights, sparse.triu(weights, format="coo")
        self.sensors = np.flatnonzero(degrees(weights))
        self.unlinked, random = np.zeros((2, 0), int), np.random.default_rng(seed)
        if self.pairs.nnz >= LEAST_LINKS:
            one, other = drawn = np.sort(random.choice(self.sensors, (2, DRAWN_PAIRS)), axis=0)
            self.unlinked = np.unique(drawn[:, (one != other) & (weights[one, other] == 0)], axis=1)
        if not self.unlinked.size:
            raise StgnnError(
                f"Predicting links needs at least {LEAST_LINKS} linked pairs, and some with no "
                f"link. This graph has {self.pairs.nnz:,} of {comb(weights.shape[0], 2):,} linked."
            )
        self._order = random.permutation(self.pairs.nnz)
        self.held = self._order < HELD_OUT_SHARE * self.pairs.nnz

    def auc(self, method: Method) -> float:
        """The chance that a held-out pair scores above a pair with no link."""
        from sklearn.metrics import roc_auc_score

        scorer = method(self._without(self.held))
        held = scorer.pairs(self.pairs.row[self.held], self.pairs.col[self.held])
        scores = np.r_[held, scorer.pairs(*self.unlinked)]
        return float(roc_auc_score(np.arange(len(scores)) < len(held), scores))

    def standings(self, method: Method) -> np.ndarray:
        """For each linked pair, scored without its link: the share of unlinked pairs that it beats.

        It is NaN where one of its sensors has no other link to judge by.
        """
        standings = np.full(self.pairs.nnz, np.nan)
        for scorer, judged in self._blind_scorers(method):
            rivals = np.sort(scorer.pairs(*self.unlinked))
            scores = scorer.pairs(self.pairs.row[judged], self.pairs.col[judged])
            below, up_to = (rivals.searchsorted(scores, side) for side in ("left", "right"))
            standings[judged] = (below + up_to) / 2 / len(rivals)
        return standings

    def _blind_scorers(self, method: Method) -> Iterator[tuple[Scorer, np.ndarray]]:
        """Each comes with the pairs whose own links do not count in its scores."""
        ends = np.stack(self.pairs.coords)
        if method in BY_NEIGHBOURS.values():
            yield method(self.weights), (degrees(self.weights)[ends] > 1).all(axis=0)
            return
        for fold in range(FOLDS):
            rest = self._without(held := self._order % FOLDS == fold)
            yield method(rest), held & (degrees(rest)[ends] > 0).all(axis=0)

    def _without(self, held: np.ndarray) -> sparse.csr_array:
        ends = self.pairs.row[~held], self.pairs.col[~held]
        upper = sparse.csr_array((self.pairs.data[~held], ends), shape=self.weights.shape)
        return upper + upper.T
