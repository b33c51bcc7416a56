"""The training loop: it fits its schedule to the budget, and keeps the best weights."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from stgnn.features.augmentation import troubled_batch
from stgnn.features.windows import Batch, Windows
from stgnn.models.contract import Model
from stgnn.models.neural import NeuralModel
from stgnn.training.budget import Budget
from stgnn.training.events import Listener, Progress
from stgnn.training.loss import MaskedError
from stgnn.training.optimiser import NotFinite, Optimiser

VALIDATIONS, VALIDATION_SHARE = 10, 0.06
STEPS_BETWEEN_VALIDATIONS = 10
LEAST_STEPS = 300
"""A tiny history gets this many steps, however many epochs that is."""
SENSOR_WINDOWS_PER_PREDICTION = 6000


@dataclass
class Stage:
    """One run of training on some issue positions. With none to validate on, it keeps the end."""

    name: str
    windows: Windows
    drift: np.ndarray
    issues: np.ndarray
    validation: np.ndarray
    budget: Budget
    random: np.random.Generator
    listeners: Sequence[Listener] = ()
    seconds_per_forecast: float = 0.0
    rate_share: float | None = None
    """For going on from trained weights: start at this share of the rate, and fall to zero."""
    steps: int = field(default=0, init=False)

    @property
    def most_steps(self) -> int | None:
        return self.budget.steps

    def batch(self, model: Model, issues: np.ndarray) -> Batch:
        return troubled_batch(
            self.windows, issues, model.features, model.settings, self.drift, self.random
        )

    def affordable(self, wanted: int, seconds_each: float) -> int:
        return self.budget.affordable(wanted, seconds_each)

    def descend(self, model: NeuralModel) -> None:
        optimiser, recipe = Optimiser(model), model.settings
        size = min(recipe.windows_per_batch(len(model.task.sensors)), len(self.issues))
        by_epochs = max(LEAST_STEPS, math.ceil(recipe.epochs * len(self.issues) / size))
        planned = self.budget.steps or by_epochs
        count = self.budget.affordable(
            len(self.validation), VALIDATIONS * self.seconds_per_forecast, VALIDATION_SHARE
        )
        validation = self.validation[:count]
        began, seconds = time.monotonic(), self.budget.seconds_left
        seconds = seconds and seconds - count * self.seconds_per_forecast
        best_error, best = math.inf, None
        errors: list[float] = []
        done = validated_at = 0.0

        for issues in self._batches(size):
            if self.rate_share is None:
                model.progress, rate = done, recipe.rate_at(done)
            else:
                model.progress, rate = 1.0, recipe.rate * self.rate_share * (1 - done)
            step_began = time.monotonic()
            errors.append(optimiser.step(self.batch(model, issues), rate))
            self.steps += 1
            done = self.steps / planned
            if seconds is not None:
                # Counting the next step now means that it starts only if it can end in time.
                ahead = 2 * time.monotonic() - step_began - began
                done = min(1, max(done, ahead / max(seconds, 1e-9)))
            optimiser.update_average(1 / max(1, recipe.averaging * self.steps))

            training_error, error = sum(errors) / len(errors), None
            due = (
                done >= validated_at + 1 / VALIDATIONS and len(errors) >= STEPS_BETWEEN_VALIDATIONS
            )
            if due or done >= 1:
                validated_at, errors = done, []
                if len(validation):
                    with optimiser.averaged():
                        error = mean_error(model, self.windows, validation)
                    if not math.isfinite(error):
                        raise NotFinite(recipe.rate)
                    if error < best_error:
                        best_error, best = error, optimiser.snapshot()
            for listener in self.listeners:
                listener(Progress(self.name, self.steps, done, rate, training_error, error))
            if done >= 1:
                break
        model.restore(best or optimiser.snapshot())

    def _batches(self, size: int) -> Iterator[np.ndarray]:
        while True:
            order = self.random.permutation(self.issues)
            yield from order[: len(order) // size * size].reshape(-1, size)


def in_batches(issues: np.ndarray, sensors: int, size: int | None = None) -> list[np.ndarray]:
    """Split issue positions for prediction, by default into batches that stay in the cache."""
    size = size or max(1, SENSOR_WINDOWS_PER_PREDICTION // sensors)
    return [issues[start : start + size] for start in range(0, len(issues), size)]


def mean_error(model: Model, windows: Windows, issues: np.ndarray) -> float:
    """The mean absolute error at some issue positions, in the first target's units."""
    error, total, count = MaskedError(model.features), 0.0, 0
    for batch in map(windows.batch, in_batches(issues, len(windows.task.sensors))):
        batch_total, batch_count = error(model.predict(batch), batch.actual)
        total, count = total + batch_total.item(), count + batch_count
    return error.unit * total / max(1, count)
