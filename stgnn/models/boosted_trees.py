"""Histogram gradient boosting on lags, profiles and neighbours' readings."""

import time
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.models.contract import Trainer
from stgnn.models.forest import Forest
from stgnn.models.tabular import TabularModel, TabularSettings

ROWS_PER_SECOND, LEAST_ROWS, ROWS_PER_TREE = 15_000, 5_000, 5_000
FIRST_TREES, PATIENCE = 10, 20
SECONDS_TO_APPLY, MARGIN = 3e-8, 1.25
"""For one tree on one row. Each round, and the validation after the last, applies all the trees."""


class TreeSettings(TabularSettings):
    trees: PositiveInt = 200
    leaves: PositiveInt = 63
    rate: PositiveFloat = 0.15


class BoostedTrees(TabularModel):
    """A forest for each target, on absolute error. Fitting again adds trees for what is left."""

    settings_class = TreeSettings
    cost = 4
    search_space: ClassVar = {"leaves": (15, 255), "rate": (0.02, 0.3)}

    def __init__(self, settings: TreeSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        self.forests = [Forest.empty() for _ in self.task.targets]

    def fit(self, trainer: Trainer) -> None:
        from sklearn.ensemble import HistGradientBoostingRegressor

        settings, targets = self.settings, len(self.forests)
        trees = min(settings.trees, trainer.most_steps or settings.trees)
        # Trees that are added to a trained forest have less to find, and more noise to fit.
        rate = settings.rate * trainer.rate_share if trainer.rate_share else settings.rate
        count = trainer.affordable(
            settings.rows, targets * trees / settings.trees / ROWS_PER_SECOND
        )
        count = max(LEAST_ROWS, min(count, ROWS_PER_TREE * trees))
        training = self.sample(trainer, trainer.issues, count)
        validation = len(trainer.validation) and self.sample(
            trainer, trainer.validation, count // 4
        )

        for target, forest in enumerate(self.forests):
            rows, change = training.of(target)
            if len(rows) < 2:
                continue
            data = {"X": rows.astype(float), "y": change - forest.predict(rows)}
            if validation and len((held := validation.of(target))[0]):
                data |= {"X_val": held[0], "y_val": held[1]}
            boosted = HistGradientBoostingRegressor(
                loss="absolute_error",
                learning_rate=rate,
                max_leaf_nodes=max(2, settings.leaves),
                min_samples_leaf=40,
                max_features=0.5,
                early_stopping="X_val" in data,
                n_iter_no_change=PATIENCE,
                warm_start=True,
                random_state=trainer.random.integers(2**31),
            )
            _grow(boosted, data, trees, trainer, forests_to_come=targets - target)
            self.forests[target] = forest + Forest.of(boosted)
            trainer.steps = max(trainer.steps, boosted.n_iter_)

    def predict(self, batch: Batch) -> Tensor:
        rows = self.rows(batch)
        change = np.stack(
            [forest.predict(rows.flatten(0, 2).numpy()) for forest in self.forests], -1
        )
        return batch.values[:, :, -1:] + torch.from_numpy(change).float().view(*rows.shape[:3], -1)

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{target}.{name}": torch.from_numpy(array)
            for target, forest in enumerate(self.forests)
            for name, array in forest.arrays().items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.forests = [
            Forest(**{name: tensors[f"{target}.{name}"].numpy() for name in forest.arrays()})
            for target, forest in enumerate(self.forests)
        ]

    @property
    def size(self) -> int:
        return sum(len(forest.value) for forest in self.forests)


def _grow(
    boosted: Any, data: dict[str, np.ndarray], trees: int, trainer: Trainer, forests_to_come: int
) -> None:
    """Grow in rounds, each as long as the one before shows that there is time for."""
    grown, more = 0, min(trees, FIRST_TREES)
    while grown < trees and more >= min(trees - grown, FIRST_TREES):
        began = time.monotonic()
        boosted.set_params(max_iter=grown + more).fit(**data)
        if boosted.n_iter_ < grown + more:
            return  # Validation has stopped improving.
        grown = boosted.n_iter_
        each = (time.monotonic() - began) / more + SECONDS_TO_APPLY * len(data["y"])
        more = trainer.affordable(trees - grown, MARGIN * each * forests_to_come)
