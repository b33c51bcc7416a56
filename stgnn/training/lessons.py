"""The batch for each step of a descent."""

import math
from functools import lru_cache

import numpy as np
import torch

from stgnn.features.augmentation import troubled_batch
from stgnn.features.windows import Batch
from stgnn.models.neural import NeuralModel
from stgnn.training.supply import Pool, Supply

POOL_PASSES = 0.4
"""Over a pool that holds only part of the issue times, before another takes its place."""


class Lessons:
    """A batch depends only on the seed, the step and the process, so a resumed run repeats."""

    def __init__(
        self,
        model: NeuralModel,
        supply: Supply,
        issues: np.ndarray,
        seed: int,
        device: torch.device,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self.model, self.supply, self.issues, self.seed = model, supply, issues, seed
        self.device, self.rank, self.processes = device, rank, processes
        self.clusters = supply.clusters if model.settings.trains_on_clusters else [None]
        sensors = len(model.task.sensors) // len(self.clusters)
        self.size = min(model.settings.windows_per_batch(sensors), len(issues))
        capacity = supply.capacity(model.features)
        self._steps_per_pool = capacity and math.ceil(POOL_PASSES * self.steps_for(capacity))
        self._pool: tuple[int, Pool] | None = None

    def steps_for(self, issues: int) -> float:
        """To see each sensor once at this many issue times."""
        return issues * len(self.clusters) / (self.size * self.processes)

    def prepare(self, step: int) -> Pool:
        number = step // self._steps_per_pool if self._steps_per_pool else 0
        if self._pool is None or self._pool[0] != number:
            self._pool = None
            windows, issues = self.supply.pool(self.model.features, self.issues, number)
            self._pool = number, Pool(windows.to(self.device), issues)
        return self._pool[1]

    def batch(self, step: int) -> Batch:
        """It also seeds the step's dropout."""
        model, (windows, issues) = self.model, self.prepare(step)
        turn, size = step * self.processes + self.rank, min(self.size, len(issues))
        chosen = issues[self._draw(turn, len(issues), size)]
        cluster = self.clusters[self._draw(turn, len(self.clusters), 1)[0]]
        random = np.random.default_rng([self.seed, turn])
        torch.default_generator.manual_seed(int(random.integers(2**63)))
        if self.device.type == "cuda":
            torch.cuda.manual_seed(int(random.integers(2**63)))
        return troubled_batch(
            windows, chosen, model.features, model.settings, self.supply.drift, random, cluster
        )

    def _draw(self, turn: int, count: int, size: int) -> np.ndarray:
        """The next `size` of `count` items, in an order that is shuffled for each pass."""
        epoch, place = divmod(turn, count // size)
        return _shuffled(self.seed, epoch, count)[place * size : (place + 1) * size]


@lru_cache(4)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, count]).permutation(count)
