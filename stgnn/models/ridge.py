"""Ridge regression on lags, profiles and neighbours' readings."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.models.contract import Trainer
from stgnn.models.tabular import TabularModel, TabularSettings

ROWS_PER_SECOND = 100_000
REWEIGHTINGS = 2


class RidgeSettings(TabularSettings):
    rows: PositiveInt = 300_000
    penalty: PositiveFloat = 10.0


class Ridge(TabularModel):
    """One linear model for each step and target, shared by the sensors.

    Re-weighting rows by their errors moves it from the mean toward the median, as MAE wants.
    """

    settings_class = RidgeSettings
    search_space: ClassVar = {"penalty": (0.01, 1000.0)}

    def __init__(self, settings: RidgeSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        self.rows_fitted = 0
        self.coefficients = torch.zeros(self.task.horizon, 2, len(self.task.targets))
        """(step, columns and the intercept, target). Until `fit`, one 0 serves all columns."""

    def fit(self, trainer: Trainer) -> None:
        from sklearn import linear_model

        count = trainer.affordable(self.settings.rows, 1 / ROWS_PER_SECOND)
        if count < self.rows_fitted / 2:
            return  # Catching up refits from nothing, and so few rows would be a step back.
        self.rows_fitted = count
        sample = self.sample(trainer, trainer.issues, max(count, 100 * self.task.horizon))
        fitted = np.zeros((self.task.horizon, sample.rows.shape[1] + 1, len(self.task.targets)))
        for step, target in np.ndindex(self.task.horizon, len(self.task.targets)):
            rows, change = sample.of(target, step)
            if not len(rows):
                continue
            rows = rows.astype(np.float64)
            ridge = linear_model.Ridge(self.settings.penalty).fit(rows, change)
            for _ in range(REWEIGHTINGS):
                error = np.abs(ridge.predict(rows) - change)
                typical = error.mean() + 1e-9
                ridge.fit(rows, change, typical / (error + 0.2 * typical))
            fitted[step, :, target] = [*ridge.coef_, ridge.intercept_]
        self.coefficients = torch.from_numpy(fitted).float()

    def predict(self, batch: Batch) -> Tensor:
        change = torch.einsum("nbhc,hcv->nbhv", self.rows(batch), self.coefficients[:, :-1])
        return batch.values[:, :, -1:] + change + self.coefficients[:, -1]

    def tensors(self) -> dict[str, Tensor]:
        return {"coefficients": self.coefficients}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.coefficients = tensors["coefficients"]

    @property
    def size(self) -> int:
        return self.coefficients.numel()
