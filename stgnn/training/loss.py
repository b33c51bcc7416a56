"""The masked absolute error."""

import torch
from torch import Tensor

from stgnn.features.pipeline import Features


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

    def __call__(self, forecast: Tensor, actual: Tensor) -> tuple[Tensor, int]:
        """The sum, and the number of readings in it."""
        observed = ~actual.isnan()
        error = (forecast - actual.nan_to_num()).abs() * (self.weight * observed)
        return error.sum(), int(observed.sum())
