"""Forecasting again with an input hidden. It serves any model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from stgnn.features.windows import Batch, Windows, in_batches
from stgnn.forecasting.fitted import Member

Hide = Callable[[Batch, int], None]
"""Changes one window of a batch."""


def forecasts_without(
    member: Member, windows: Windows, position: int, cases: Sequence[Hide | None]
) -> Iterator[np.ndarray]:
    """For each case, the forecast from one position as (step, sensor, variable)."""
    for part in in_batches(np.arange(len(cases)), len(windows.task.sensors)):
        batch = _ChangedBatch(windows, np.full(len(part), position))
        for window, case in enumerate(part):
            if hide := cases[case]:
                hide(batch, window)
        scaled = member.model.predict(batch).numpy(force=True).transpose(1, 2, 0, 3)
        yield from member.model.features.scaler.restore(scaled)


def usual_readings(
    sensors: int | np.ndarray, batch: Batch, window: int, channels: slice | None = None
) -> None:
    channels = channels or slice(len(batch.task.targets))
    batch.readings[sensors, window, :, channels] = batch.usual[sensors, window, :, channels]


def no_readings(sensor: int, batch: Batch, window: int) -> None:
    """As when a sensor's targets have been missing for longer than a reading is carried."""
    usual_readings(sensor, batch, window)
    masks = batch.readings.shape[-1] // 2
    batch.readings[sensor, window, :, masks : masks + len(batch.task.targets)] = 0


class _ChangedBatch(Batch):
    def split(self, size: int) -> list[Self]:
        """It stays whole, since parts would be cut from the series anew, without the changes."""
        return [self]
