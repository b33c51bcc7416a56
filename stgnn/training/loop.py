"""The training loop: it fits its schedule to the budget, and keeps the best weights."""

import math
import time
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from stgnn.features.augmentation import troubled_batch
from stgnn.features.windows import in_batches
from stgnn.models.neural import NeuralModel
from stgnn.training.checkpoint import Record
from stgnn.training.events import Progress
from stgnn.training.interrupt import interrupted
from stgnn.training.lessons import Lessons
from stgnn.training.loss import mean_error
from stgnn.training.optimiser import NotFinite, Optimiser
from stgnn.training.team import Assignment, Step
from stgnn.training.tensors import Tensors, group, grouped

if TYPE_CHECKING:
    from stgnn.training.stage import Stage

VALIDATIONS, VALIDATION_SHARE = 10, 0.06
STEPS_BETWEEN_VALIDATIONS = 10
LEAST_STEPS = 300
"""A tiny history gets this many steps, however many epochs that is."""
SECONDS_BETWEEN_CHECKPOINTS = 60
NO_DRIFT = np.zeros(1)


@dataclass
class Place:
    """How far a descent has come."""

    steps: int = 0
    seconds: float = 0.0
    done: float = 0.0
    validated_at: float = 0.0
    best_error: float = math.inf
    errors: list[float] = field(default_factory=list)
    """Of the steps since the last validation."""


class Descent:
    def __init__(self, stage: "Stage", model: NeuralModel) -> None:
        self.stage, self.model, self.setup = stage, model, stage.setup
        device, team = self.setup.device, self.setup.team
        self.lessons = Lessons(
            model, stage.supply, stage.all_issues, stage.seed, device, processes=team.size
        )
        self.place, self.best, state = Place(), Tensors(), grouped(model=model.tensors())
        if record := self.setup.checkpoint.records.get(stage.name):
            self.place, self.best = Place(**record.facts), group(record.tensors, "best")
            state = group(record.tensors, "state")
        team.tell(self._assignment(state))
        self.optimiser = Optimiser(model, device, shared=team.size > 1)
        self.optimiser.restore(state)
        count = stage.budget.affordable(
            len(stage.validation), VALIDATIONS * stage.seconds_per_forecast, VALIDATION_SHARE
        )
        self.validation = stage.validation[:count]
        self.windows = stage.validation_windows and stage.validation_windows.to(device)

    def run(self) -> None:
        stage, place = self.stage, self.place
        self.lessons.prepare(place.steps)
        epochs = self.model.settings.epochs * (stage.rate_share or 1)
        by_epochs = math.ceil(epochs * self.lessons.steps_for(len(stage.all_issues)))
        planned = stage.budget.steps or max(LEAST_STEPS, by_epochs)
        seconds = stage.budget.seconds_left
        seconds = seconds and seconds - len(self.validation) * stage.seconds_per_forecast
        stage.seconds, done_before = place.seconds, place.done
        began = kept_at = time.monotonic()

        while place.done < 1 and not interrupted():
            step_began = time.monotonic()
            rate = self._step()
            place.done = max(place.done, min(1, place.steps / planned))
            if seconds is not None:
                # Counting the next step now means that it starts only if it can end in time.
                used = (2 * time.monotonic() - step_began - began) / max(seconds, 1e-9)
                place.done = min(1, max(place.done, 1 - (1 - done_before) * (1 - used)))
            training_error, error = sum(place.errors) / len(place.errors), None
            enough = len(place.errors) >= STEPS_BETWEEN_VALIDATIONS
            due = enough and place.done >= place.validated_at + 1 / VALIDATIONS
            if due or place.done >= 1:
                place.validated_at, place.errors, error = place.done, [], self._validate()
            if place.done < 1 and (due or step_began > kept_at + SECONDS_BETWEEN_CHECKPOINTS):
                kept_at = self._keep(began)
            for listener in self.setup.listeners:
                listener(Progress(stage.name, place.steps, place.done, rate, training_error, error))
        if interrupted():
            self._keep(began)
            self._validate()
        stage.steps = place.steps
        self.model.restore(self.best or self.optimiser.snapshot())

    def _step(self) -> float:
        """Take the next step, and give its rate."""
        model, place, recipe = self.model, self.place, self.model.settings
        if (share := self.stage.rate_share) is None:
            model.progress, rate = place.done, recipe.rate_at(place.done)
        else:
            model.progress, rate = 1.0, recipe.rate * share * (1 - place.done)
        self.setup.team.tell(Step(place.steps, rate, model.progress))
        place.errors.append(self.optimiser.step(self.lessons.batch(place.steps), rate))
        place.steps += 1
        self.optimiser.update_average(1 / max(1, recipe.averaging * place.steps))
        return rate

    def _validate(self) -> float | None:
        if self.windows is None:
            return None
        # The same outages each time. Without any, weights that cannot bear one would do as well.
        model, random = self.model, np.random.default_rng(0)
        batches = (
            troubled_batch(self.windows, issues, model.features, model.settings, NO_DRIFT, random)
            for issues in in_batches(self.validation, len(model.task.sensors))
        )
        with self.optimiser.averaged():
            error = mean_error(model, batches)
        if not math.isfinite(error):
            raise NotFinite(self.model.settings.rate)
        if error < self.place.best_error:
            self.place.best_error, self.best = error, self.optimiser.snapshot()
        return error

    def _keep(self, began: float) -> float:
        """Write a checkpoint, and give the time."""
        self.place.seconds = self.stage.seconds + time.monotonic() - began
        tensors = grouped(best=self.best, state=self.optimiser.state())
        record = Record(asdict(self.place), tensors, finished=False)
        self.setup.checkpoint.keep(self.stage.name, record)
        return time.monotonic()

    def _assignment(self, state: Tensors) -> Assignment:
        model, stage, supply = self.model, self.stage, self.stage.supply
        return Assignment(
            type(model),
            model.settings,
            model.features,
            model.links,
            state,
            supply.graph,
            supply.drift,
            supply.network.steps,
            stage.all_issues,
            stage.seed,
        )
