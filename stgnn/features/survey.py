"""What training needs to know of all the readings, found without holding them all."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from stgnn.features.scaling import Moments
from stgnn.features.split import Split
from stgnn.features.task import Task
from stgnn.network.network import SensorNetwork

READINGS_AT_ONCE, SAMPLE_READINGS = 8_000_000, 2_000_000
LEAST_READINGS_FOR_A_SCALE = 8


@dataclass(frozen=True)
class Tally:
    """Of each (sensor, target)."""

    count: np.ndarray
    size: np.ndarray
    """The sum of the absolute readings."""
    negative: np.ndarray

    @classmethod
    def of(cls, readings: np.ndarray) -> Self:
        observed = ~np.isnan(readings)
        size = np.abs(readings).sum(axis=0, where=observed)
        return cls(observed.sum(axis=0), size, np.asarray((readings < 0).any(axis=0)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.count + other.count, self.size + other.size, self.negative | other.negative
        )


@dataclass(frozen=True)
class Survey:
    """The readings as they were known before the test period, and at the end."""

    in_training: np.ndarray
    """(sensor, variable): the count of readings before validation."""
    moments: Moments
    tally: Tally
    final_moments: Moments
    final_tally: Tally

    @classmethod
    def of(cls, network: SensorNetwork, task: Task, split: Split, stop: int) -> "Survey":
        sensors = np.arange(len(task.sensors))
        groups = -(-len(sensors) * stop * len(task.variables) // READINGS_AT_ONCE)
        parts = [
            cls._of(network.readings(task.variables, 0, stop, group), len(task.targets), split)
            for group in np.array_split(sensors, min(groups, len(sensors)))
        ]
        return _joined(parts)

    @classmethod
    def _of(cls, readings: np.ndarray, targets: int, split: Split) -> "Survey":
        tally = Tally.of(readings[: split.test, :, :targets])
        final_tally = tally + Tally.of(readings[split.test :, :, :targets])
        training = Moments.of(readings[: split.validation])
        # Only a sensor that began late takes its scale from later periods too.
        late = training.count < LEAST_READINGS_FOR_A_SCALE
        moments = final = training
        if late.any():
            moments = training.where(~late, Moments.of(readings[: split.test]))
            final = moments.where(moments.count >= LEAST_READINGS_FOR_A_SCALE, Moments.of(readings))
        return cls(training.count, moments, tally, final, final_tally)


def sample(network: SensorNetwork, names: tuple[str, ...], start: int, stop: int) -> np.ndarray:
    """(time, sensor, variable), for enough sensors to show what the network is like."""
    count = len(network.sensors)
    every = max(1, (stop - start) * count * len(names) // SAMPLE_READINGS)
    return network.readings(names, start, stop, np.arange(0, count, every))


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    names = (field.name for field in fields(parts[0]))
    return type(parts[0])(*(_joined([getattr(part, name) for part in parts]) for name in names))
