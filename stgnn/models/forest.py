"""Boosted trees as plain arrays: no pickle, and no tie to one version of scikit-learn.

This is the only module that touches scikit-learn's private tree records.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import torch

RECORD_FIELDS = {
    "value": "value",
    "column": "feature_idx",
    "threshold": "num_threshold",
    "left": "left",
    "right": "right",
    "is_leaf": "is_leaf",
}
ROWS_IN_CACHE = 4096


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, one tree after another. `left` and `right` count within a tree."""

    sizes: np.ndarray
    value: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    is_leaf: np.ndarray

    @classmethod
    def of(cls, boosted: Any) -> "Forest":
        """From a fitted HistGradientBoostingRegressor. Its constant joins the first tree."""
        trees = [predictor.nodes for (predictor,) in boosted._predictors]
        nodes = np.concatenate(trees)
        nodes["value"][: len(trees[0])] += boosted._baseline_prediction.item()
        arrays = {
            ours: nodes[theirs].astype(float if ours in ("value", "threshold") else np.int32)
            for ours, theirs in RECORD_FIELDS.items()
        }
        return cls(np.array([len(tree) for tree in trees]), **arrays)

    @classmethod
    def empty(cls) -> "Forest":
        return cls(*(np.zeros(0, dtype=np.int32) for _ in fields(cls)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __add__(self, other: "Forest") -> "Forest":
        return Forest(
            *map(np.concatenate, zip(self.arrays().values(), other.arrays().values(), strict=True))
        )

    def predict(self, rows: np.ndarray) -> np.ndarray:
        total, threads = np.zeros(len(rows)), torch.get_num_threads()
        no_categories = np.zeros((0, 8), dtype=np.uint32), np.zeros(rows.shape[1], dtype=np.uint32)
        for start in range(0, len(rows), ROWS_IN_CACHE):
            part = rows[start : start + ROWS_IN_CACHE].astype(np.float64)
            for tree in self._trees:
                total[start : start + ROWS_IN_CACHE] += tree.predict(part, *no_categories, threads)
        return total

    @cached_property
    def _trees(self) -> list[Any]:
        from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
        from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor

        nodes = np.zeros(len(self.value), dtype=PREDICTOR_RECORD_DTYPE)
        for ours, theirs in RECORD_FIELDS.items():
            nodes[theirs] = getattr(self, ours)
        none = np.zeros((0, 8), dtype=np.uint32)
        return [
            TreePredictor(tree, none, none) for tree in np.split(nodes, self.sizes.cumsum())[:-1]
        ]
