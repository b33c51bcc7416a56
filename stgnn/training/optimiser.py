"""One step of gradient descent, and the moving average of its results."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from stgnn.errors import StgnnError
from stgnn.features.windows import Batch
from stgnn.models.neural import NeuralModel, NeuralSettings
from stgnn.nn.spatial.block import take_side_loss
from stgnn.training.hardware import reuse_freed_memory, training_precision
from stgnn.training.loss import MaskedError


class Optimiser:
    def __init__(self, model: NeuralModel) -> None:
        reuse_freed_memory()
        self.model, self.error = model, MaskedError(model.features)
        self.recipe: NeuralSettings = model.settings
        self.weights: list[Tensor] = list(model.parameters())
        self.average = [weight.detach().clone() for weight in self.weights]
        self.adam = torch.optim.Adam(
            self.weights,
            eps=self.recipe.epsilon,
            weight_decay=self.recipe.weight_decay,
            decoupled_weight_decay=self.recipe.decoupled_decay,
            fused=True,
        )

    def step(self, batch: Batch, rate: float) -> float:
        """Learn from a batch, and give its mean error in the first target's units."""
        if not self.model.training:
            self.model.train()
        with training_precision(self.recipe.precision):
            forecast = self.model(batch)
        total, count = self.error(forecast, batch.actual)
        error = total / max(1, count)
        loss = error + take_side_loss(self.model)
        (loss * self.error.unit if self.recipe.loss_in_user_units else loss).backward()
        length = torch.nn.utils.clip_grad_norm_(
            self.weights, self.recipe.clip or 1e30, foreach=True
        )
        if not math.isfinite(loss.item() + length.item()):
            raise NotFinite(self.recipe.rate)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.adam.zero_grad()
        return error.item() * self.error.unit

    def update_average(self, share: float) -> None:
        """Move the average this share of the way to the current weights."""
        with torch.no_grad():
            torch._foreach_lerp_(self.average, self.weights, share)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the average in the model for a while."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def snapshot(self) -> dict[str, Tensor]:
        with self.averaged():
            return {name: tensor.clone() for name, tensor in self.model.tensors().items()}

    def _swap(self) -> None:
        for weight, average in zip(self.weights, self.average, strict=True):
            weight.data, average.data = average.data, weight.data


class NotFinite(StgnnError):
    def __init__(self, rate: float) -> None:
        super().__init__(
            "Training stopped because the loss is not finite. Look for absurd readings with "
            f"`stgnn inspect`, or lower the rate, as in --set rate={min(rate / 10, 1e-3):g}."
        )
