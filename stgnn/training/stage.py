"""One run of training: what a model is given to learn from, whatever its kind."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from stgnn.features.augmentation import troubled_batch
from stgnn.features.windows import Batch, Windows
from stgnn.models.contract import Model
from stgnn.models.neural import NeuralModel
from stgnn.training.budget import Budget
from stgnn.training.checkpoint import Checkpoint, Record
from stgnn.training.events import Listener
from stgnn.training.hardware import CPU
from stgnn.training.interrupt import interrupted
from stgnn.training.loop import Descent
from stgnn.training.supply import Pool, Supply
from stgnn.training.team import Team


@dataclass(frozen=True)
class Setup:
    """How a training runs, as against what it trains."""

    listeners: Sequence[Listener] = ()
    device: torch.device = CPU
    team: Team = field(default_factory=Team)
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


@dataclass
class Stage:
    """The `Trainer` of a model. With no issue positions to validate on, it keeps the end."""

    name: str
    model: Model
    supply: Supply
    all_issues: np.ndarray
    budget: Budget
    seed: int
    setup: Setup
    validation: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))
    validation_windows: Windows | None = None
    seconds_per_forecast: float = 0.0
    rate_share: float | None = None
    """For going on from trained weights: start at this share of the rate, and fall to zero."""
    steps: int = field(default=0, init=False)
    seconds: float = field(default=0.0, init=False)

    def run(self) -> None:
        """Fit the model, unless the checkpoint has the result."""
        checkpoint, began = self.setup.checkpoint, time.monotonic()
        if (record := checkpoint.records.get(self.name)) and record.finished:
            self.model.restore(record.tensors)
            self.steps, self.seconds = record.facts["steps"], record.facts["seconds"]
            return
        self.model.fit(self)
        self.seconds += time.monotonic() - began
        if (tensors := self.model.tensors()) and not interrupted():
            facts = {"steps": self.steps, "seconds": self.seconds}
            checkpoint.keep(self.name, Record(facts, tensors, finished=True))

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def issues(self) -> np.ndarray:
        return self._pool.issues

    @property
    def most_steps(self) -> int | None:
        return self.budget.steps

    def batch(self, model: Model, issues: np.ndarray) -> Batch:
        windows = self.validation_windows if issues[0] in self.validation else None
        return troubled_batch(
            windows or self._pool.windows,
            issues,
            model.features,
            model.settings,
            self.supply.drift,
            self.random,
        )

    def affordable(self, wanted: int, seconds_each: float) -> int:
        return self.budget.affordable(wanted, seconds_each)

    def descend(self, model: NeuralModel) -> None:
        try:
            Descent(self, model).run()
        finally:
            model.to(CPU)

    @cached_property
    def _pool(self) -> Pool:
        return self.supply.pool(self.model.features, self.all_issues, 0)


def seed_of(seed: int, name: str) -> int:
    """A seed for one stage, which does not depend on those before it."""
    return zlib.crc32(f"{seed} {name}".encode())
