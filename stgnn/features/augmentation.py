"""Training batches with the troubles that real networks have: outages, and levels that drift."""

from functools import cached_property
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from stgnn.features.pipeline import Features
from stgnn.features.task import Task
from stgnn.features.windows import Batch, Windows
from stgnn.settings import Settings, Share

LEAST_CYCLES_FOR_DRIFT = 8
MOST_RESCALING = 0.25


class Augmentation(Settings):
    outages: Share = 0.05
    """The share of sensors that fall silent in a training window."""
    rescaling: NonNegativeFloat = 2.0
    """Each sensor's window is multiplied by a random factor, this many times as wide as the drift.

    It teaches a model to take a sensor's level from its profile, not from memory.
    """


def level_drift(readings: np.ndarray, task: Task) -> np.ndarray:
    """For each target, the typical deviation of the logarithm of a sensor's mean over a cycle.

    It is 0 where a factor has no meaning, or where there is no profile to carry the level.
    """
    # Shorter cycles differ by weekday, which is no drift.
    cycle = max((round(it.period) for it in task.rhythms if it.name != "day"), default=0)
    if not cycle or (cycles := len(readings) // cycle) < LEAST_CYCLES_FOR_DRIFT:
        return np.zeros(readings.shape[2])
    blocks = np.ma.masked_invalid(readings[: cycles * cycle]).reshape(
        cycles, cycle, *readings.shape[1:]
    )
    drift = np.ma.median(np.ma.log(blocks.mean(axis=1)).std(axis=0), axis=0).filled(0)
    return np.where((readings < 0).any(axis=(0, 1)), 0, drift)


def troubled_batch(
    windows: Windows,
    issues: np.ndarray,
    features: Features,
    settings: Augmentation,
    drift: np.ndarray,
    random: np.random.Generator,
    cluster: Tensor | None = None,
) -> Batch:
    shape = len(windows.task.sensors if cluster is None else cluster), len(issues)
    # Most windows have few outages and some have many, as in a real network.
    silent = random.random(shape) < 3 * settings.outages * random.random(len(issues)) ** 2
    silence = silent * random.integers(1, 2 * windows.task.window + 1, shape)
    factor = None
    if (width := (settings.rescaling * drift).clip(max=MOST_RESCALING)).any():
        factor = torch.from_numpy(np.exp(width * random.normal(size=(*shape, 1, 1)))).float()
    return TroubledBatch(windows, issues, features, silence, factor, cluster)


class TroubledBatch(Batch):
    def __init__(
        self,
        windows: Windows,
        issues: np.ndarray,
        features: Features,
        silence: np.ndarray,
        factor: Tensor | None = None,
        cluster: Tensor | None = None,
    ) -> None:
        """`silence` is how many of the newest readings to hide, for each (sensor, window).

        `factor` multiplies the targets in the user's units.
        """
        super().__init__(windows, issues, cluster)
        self._features, self._silence = features, silence
        self._factor = None if factor is None else factor.to(self.device)

    @cached_property
    def readings(self) -> Tensor:
        readings = self._cut(self._windows.readings, 1 - self.task.window, self.task.window)
        self._hide(readings)
        return self._rescaled(readings, 1)

    @cached_property
    def usual(self) -> Tensor:
        return self._rescaled(super().usual, 1)

    @cached_property
    def behind(self) -> Tensor:
        return self._rescaled(super().behind, self._features.seasonal_channels)

    @cached_property
    def ahead(self) -> Tensor:
        return self._rescaled(super().ahead, self._features.seasonal_channels)

    @cached_property
    def actual(self) -> Tensor:
        return self._rescaled(super().actual, 1)

    def _part(self, windows: slice) -> Self:
        part = super()._part(windows)
        part._silence = self._silence[:, windows]
        part._factor = None if self._factor is None else self._factor[:, windows]
        return part

    def _hide(self, readings: Tensor) -> None:
        """Fill and mark the targets as the pipeline would, had the newest readings been missing."""
        windows, (sensor, sample) = self._windows, self._silence.nonzero()
        values = slice(len(self.task.targets))
        masks = slice(readings.shape[-1] // 2, readings.shape[-1] // 2 + values.stop)
        last_heard = (self._rows[sample] - self._silence[sensor, sample]).clip(0)[:, None]
        place, column, rows, heard = map(
            self._tensor, (sensor, sample, self._window_rows[sample], last_heard)
        )
        who, age = self.sensors[place, None], (rows - heard)[..., None]
        carried = windows.readings[who, heard][..., values]
        filled = carried.where(age <= self._features.needs.carry, windows.usual[who, rows])
        hidden = readings[place, column]
        hidden[..., values] = filled.where(age > 0, hidden[..., values])
        hidden[..., masks] *= age <= 0
        readings[place, column] = hidden

    def _rescaled(self, x: Tensor, channels: int) -> Tensor:
        """Apply the factor, in place, to the first `channels` of each target."""
        if self._factor is not None and channels:
            targets, scaler = len(self.task.targets), self._features.scaler
            zero = self._tensor(-scaler.centre / scaler.scale).float()
            zero = zero[self.sensors, None, None, :targets]
            levels = x[..., : channels * targets]
            levels.mul_(self._factor.tile(channels)).add_(
                ((1 - self._factor) * zero).tile(channels)
            )
        return x
