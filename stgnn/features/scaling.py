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

    @classmethod
    def fit(cls, readings: np.ndarray, *, per_sensor: bool) -> "Scaler":
        """From training readings (time, sensor, variable). An empty sensor gets pooled figures."""
        sensors, readings = readings.shape[1], _without_glitches(readings)
        pooled_centre, pooled_scale, _ = _moments(readings.reshape(-1, 1, readings.shape[2]))
        size = np.abs(pooled_centre)
        pooled_scale = np.where(pooled_scale > 1e-9 * size, pooled_scale, size + (size == 0))
        if not per_sensor:
            return cls(pooled_centre.repeat(sensors, 0), pooled_scale.repeat(sensors, 0))
        centre, scale, count = _moments(readings)
        varying = np.ma.masked_where(scale <= 1e-9 * np.abs(centre), scale)
        typical = np.ma.median(varying, axis=0).filled(0)
        typical = np.where(typical > 0, typical, pooled_scale)
        # A sensor that was constant in training must not swamp its neighbours when it moves.
        scale = np.maximum(scale, LEAST_SHARE_OF_TYPICAL_SCALE * typical)
        return cls(np.where(count, centre, pooled_centre), np.where(count, scale, pooled_scale))

    def apply(self, readings: np.ndarray) -> np.ndarray:
        """Scale (time, sensor, variable)."""
        return ((readings - self.centre) / self.scale).astype(np.float32)

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        """Unscale (..., sensor, variable), whose variables are the first of the scaler's."""
        variables = scaled.shape[-1]
        return scaled * self.scale[:, :variables] + self.centre[:, :variables]


def _without_glitches(readings: np.ndarray) -> np.ndarray:
    """Blank what lies absurdly far outside a sensor's range, which would set its scale alone."""
    rows = np.random.default_rng(0).permutation(len(readings))[:RANGE_SAMPLE]
    ordered = np.sort(readings[rows], axis=0)
    last = ((~np.isnan(ordered)).sum(axis=0, keepdims=True) - 1).clip(0)
    low, high = (np.take_along_axis(ordered, at, 0) for at in (-(-last // 100), last * 99 // 100))
    reach = np.where(high > low, GLITCH_RANGES * (high - low), np.inf)
    return np.where((readings < low - reach) | (readings > high + reach), np.nan, readings)


def _moments(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    observed = ~np.isnan(readings)
    count = observed.sum(axis=0)
    mean = readings.sum(axis=0, where=observed) / count.clip(1)
    variance = np.square(readings - mean).sum(axis=0, where=observed) / count.clip(1)
    return mean, np.sqrt(variance), count
