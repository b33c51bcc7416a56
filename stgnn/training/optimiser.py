"""One step of gradient descent, and the moving average of its results."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from stgnn.errors import StgnnError
from stgnn.features.windows import Batch
from stgnn.models.neural import NeuralModel, NeuralSettings
from stgnn.nn.adam import Adam
from stgnn.nn.allocator import reuse_freed_memory
from stgnn.nn.spatial.block import take_side_loss
from stgnn.training.hardware import CPU, training_precision
from stgnn.training.loss import MaskedError, readings_in
from stgnn.training.tensors import Tensors, group, grouped


class Objective(nn.Module):
    """The model with its loss, so that DistributedDataParallel sees all that the loss uses."""

    def __init__(self, model: NeuralModel) -> None:
        super().__init__()
        self.model, self.error = model, MaskedError(model.features)

    def forward(self, part: Batch, share: float, readings: Tensor) -> tuple[Tensor, Tensor]:
        """What a share of a batch's windows adds to its loss, and to its mean error."""
        recipe = self.model.settings
        with training_precision(recipe.precision, part.device):
            forecast = self.model(part)
        error = self.error(forecast, part) / readings
        loss = error + share * take_side_loss(self.model)
        unit = self.error.unit
        return loss * unit if recipe.loss_in_user_units else loss, error.detach() * unit


class Optimiser:
    def __init__(
        self, model: NeuralModel, device: torch.device = CPU, *, shared: bool = False
    ) -> None:
        """`shared` averages each gradient over the processes of torchrun."""
        reuse_freed_memory()
        self.model, self.shared = model.to(device), shared
        self.objective: Any = Objective(model)
        if shared:
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True)
        self.recipe: NeuralSettings = model.settings
        self.weights: list[Tensor] = list(model.parameters())
        self.average = [weight.detach().clone() for weight in self.weights]
        recipe = self.recipe
        self.adam = Adam(self.weights, recipe.epsilon, recipe.weight_decay, recipe.decoupled_decay)

    def step(self, batch: Batch, rate: float) -> float:
        """Learn from a batch, and give its mean error in the first target's units."""
        if not self.model.training:
            self.model.train()
        # Passes that stay in the processor's cache are faster, and give the same gradient.
        size = self.recipe.windows_per_pass(batch) if batch.device == CPU else None
        parts, readings = batch.split(size or len(batch)), self._readings(batch)
        errors: list[Tensor] = []
        for part in parts:
            later = self.shared and len(errors) < len(parts) - 1
            with self.objective.no_sync() if later else nullcontext():
                loss, error = self.objective(part, len(part) / len(batch), readings)
                loss.backward()
            errors.append(error)
        length = torch.nn.utils.clip_grad_norm_(
            self.weights, self.recipe.clip or 1e30, foreach=True
        )
        mean, length = torch.stack([torch.stack(errors).sum(), length]).tolist()
        if not math.isfinite(mean + length):
            raise NotFinite(self.recipe.rate)
        self.adam.step(rate)
        return mean

    def state(self) -> Tensors:
        """All that `restore` needs to go on from here."""
        average = {str(at): weight for at, weight in enumerate(self.average)}
        adam = grouped(**self.adam.state)
        return grouped(model=self.model.tensors(), average=average, adam=adam)

    def restore(self, state: Tensors) -> None:
        """Before the first step. An average or a moment that `state` lacks starts afresh."""
        self.model.restore(group(state, "model"))
        average = group(state, "average")
        for at, weight in enumerate(self.weights):
            self.average[at].copy_(average.get(str(at), weight.detach()))
        adam = group(state, "adam")
        for key, moments in self.adam.state.items():
            for name, values in group(adam, key).items():
                moments[name].copy_(values)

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

    def snapshot(self) -> Tensors:
        with self.averaged():
            return {name: tensor.clone() for name, tensor in self.model.tensors().items()}

    def _readings(self, batch: Batch) -> Tensor:
        """The divisor that gives each reading the same weight, in whichever process it is."""
        count = readings_in(batch)
        if not self.shared:
            return count.clamp(min=1)
        distributed.all_reduce(count)
        return count.clamp(min=1) / distributed.get_world_size()

    def _swap(self) -> None:
        for weight, average in zip(self.weights, self.average, strict=True):
            weight.data, average.data = average.data, weight.data


class NotFinite(StgnnError):
    def __init__(self, rate: float) -> None:
        super().__init__(
            "Training stopped because the loss is not finite. Look for absurd readings with "
            f"`stgnn inspect`, or lower the rate, as in --set rate={min(rate / 10, 1e-3):g}."
        )
