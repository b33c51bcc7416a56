"""Training batches with the troubles that real networks have: outages, and levels that drift."""

from functools import cached_property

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
) -> Batch:
    shape = len(windows.task.sensors), len(issues)
    # Most windows have few outages and some have many, as in a real network.
    silent = random.random(shape) < 3 * settings.outages * random.random(len(issues)) ** 2
    silence = silent * random.integers(1, 2 * windows.task.window + 1, shape)
    factor = None
    if (width := (settings.rescaling * drift).clip(max=MOST_RESCALING)).any():
        factor = torch.from_numpy(np.exp(width * random.normal(size=(*shape, 1, 1)))).float()
    return TroubledBatch(windows, issues, features, silence, factor)


class TroubledBatch(Batch):
    def __init__(
        self,
        windows: Windows,
        issues: np.ndarray,
        features: Features,
        silence: np.ndarray,
        factor: Tensor | None = None,
    ) -> None:
        """`silence` is how many of the newest readings to hide, for each (sensor, window).

        `factor` multiplies the targets in the user's units.
        """
        super().__init__(windows, issues)
        self._features, self._silence, self._factor = features, silence, factor

    @cached_property
    def readings(self) -> Tensor:
        readings = self._cut(self._windows.readings, 1 - self.task.window, self.task.window)
        self._hide(readings.numpy())
        return self._rescaled(readings, 1)

    @property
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

    def _hide(self, readings: np.ndarray) -> None:
        """Fill and mark the targets as the pipeline would, had the newest readings been missing."""
        windows, (sensor, sample) = self._windows, self._silence.nonzero()
        values = slice(len(self.task.targets))
        masks = slice(readings.shape[-1] // 2, readings.shape[-1] // 2 + values.stop)
        rows = self._window_rows[sample]
        last_heard = (self._rows[sample] - self._silence[sensor, sample]).clip(0)[:, None]
        age = (rows - last_heard)[..., None]
        carried = windows.readings[sensor[:, None], last_heard, values]
        usual = windows.usual[sensor[:, None], rows]
        filled = np.where(age <= self._features.needs.carry, carried, usual)
        readings[sensor, sample, :, values] = np.where(
            age > 0, filled, readings[sensor, sample, :, values]
        )
        readings[sensor, sample, :, masks] *= age <= 0

    def _rescaled(self, x: Tensor, channels: int) -> Tensor:
        """Apply the factor, in place, to the first `channels` of each target."""
        if self._factor is not None and channels:
            targets, scaler = len(self.task.targets), self._features.scaler
            zero = torch.from_numpy(-scaler.centre / scaler.scale).float()[:, None, None, :targets]
            levels = x[..., : channels * targets]
            levels.mul_(self._factor.tile(channels)).add_(
                ((1 - self._factor) * zero).tile(channels)
            )
        return x
