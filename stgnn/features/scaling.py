"""From the user's units to numbers near zero, and back."""

from dataclasses import dataclass

import numpy as np

LEAST_SHARE_OF_TYPICAL_SCALE = 0.05
GLITCH_RANGES, RANGE_SAMPLE = 10, 2000


@dataclass(frozen=True)
class Scaler:
    """A centre and a scale for each (sensor, variable)."""

    centre: np.ndarray
    scale: np.ndarray

    def apply(self, readings: np.ndarray) -> np.ndarray:
        """Scale (..., sensor, variable), whose variables are the first of the scaler's."""
        own, scaled = self.first(readings.shape[-1]), np.empty(readings.shape, dtype=np.float32)
        # The centre goes first, in float64, so that small changes of a large level survive.
        return np.divide(readings - own.centre, own.scale, scaled)

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        """The inverse of `apply`."""
        own = self.first(scaled.shape[-1])
        return scaled * own.scale + own.centre

    def first(self, variables: int) -> "Scaler":
        return Scaler(self.centre[:, :variables], self.scale[:, :variables])

    def where(self, keep: np.ndarray, other: "Scaler") -> "Scaler":
        return Scaler(
            np.where(keep, self.centre, other.centre), np.where(keep, self.scale, other.scale)
        )


@dataclass(frozen=True)
class Moments:
    """Of the readings of each (sensor, variable)."""

    count: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, readings: np.ndarray) -> "Moments":
        """From (time, sensor, variable)."""
        usable = _plausible(readings)
        count = usable.sum(axis=0)
        mean = readings.sum(axis=0, where=usable) / count.clip(1)
        variance = np.square(readings - mean).sum(axis=0, where=usable) / count.clip(1)
        return cls(count, mean, variance)

    def where(self, keep: np.ndarray, other: "Moments") -> "Moments":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Moments(*(np.where(keep, own, theirs) for own, theirs in pairs))

    def scaler(self, *, per_sensor: bool) -> Scaler:
        """A sensor with no readings gets the figures of all sensors together."""
        share = self.count / self.count.sum(axis=0).clip(1)
        pooled_centre = (share * self.mean).sum(axis=0)
        pooled_scale = np.sqrt((share * (self.variance + (self.mean - pooled_centre) ** 2)).sum(0))
        size = np.abs(pooled_centre)
        pooled_scale = np.where(pooled_scale > 1e-9 * size, pooled_scale, size + (size == 0))
        scale = np.sqrt(self.variance)
        varying = np.ma.masked_where(scale <= 1e-9 * np.abs(self.mean), scale)
        typical = np.ma.median(varying, axis=0).filled(0)
        typical = np.where(typical > 0, typical, pooled_scale)
        # A sensor that was constant in training must not swamp its neighbours when it moves.
        scale = np.maximum(scale, LEAST_SHARE_OF_TYPICAL_SCALE * typical)
        own = (self.count > 0) & per_sensor
        return Scaler(np.where(own, self.mean, pooled_centre), np.where(own, scale, pooled_scale))


def _plausible(readings: np.ndarray) -> np.ndarray:
    """False for gaps, and for glitches so far outside a sensor's range that they set its scale."""
    rows = np.random.default_rng(0).permutation(len(readings))[:RANGE_SAMPLE]
    ordered = np.sort(readings[rows], axis=0)
    last = ((~np.isnan(ordered)).sum(axis=0, keepdims=True) - 1).clip(0)
    low, high = (np.take_along_axis(ordered, at, 0) for at in (-(-last // 100), last * 99 // 100))
    reach = np.where(high > low, GLITCH_RANGES * (high - low), np.inf)
    return ~(np.isnan(readings) | (readings < low - reach) | (readings > high + reach))
