"""The masked absolute error."""

from collections.abc import Iterable

import torch
from torch import Tensor

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.models.contract import Model


class MaskedError:
    """Sums |forecast - actual| where there is a reading.

    Sensors count by their size, as they do in MAE, and each target counts the same.
    """

    def __init__(self, features: Features) -> None:
        scale = features.scaler.scale[:, : len(features.task.targets)]
        typical = scale.mean(axis=0)
        self.weight = torch.from_numpy(scale / typical).float()[:, None, None]
        self.unit = float(typical[0])
        """Turns the error into the units of the first target."""

    def __call__(self, forecast: Tensor, batch: Batch) -> Tensor:
        self.weight = self.weight.to(batch.device)
        weight = self.weight[batch.sensors] * ~batch.actual.isnan()
        return ((forecast - batch.actual.nan_to_num()).abs() * weight).sum()


def readings_in(batch: Batch) -> Tensor:
    """The number of terms in the sum."""
    return (~batch.actual.isnan()).sum()


def mean_error(model: Model, batches: Iterable[Batch]) -> float:
    """The mean absolute error, in the first target's units."""
    error, total, count = MaskedError(model.features), 0.0, 0
    for batch in batches:
        total += error(model.predict(batch), batch).item()
        count += int(readings_in(batch))
    return error.unit * total / max(1, count)
