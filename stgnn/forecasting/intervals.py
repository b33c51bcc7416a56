"""Intervals from the errors that a model made on its validation period."""

from dataclasses import dataclass

import numpy as np

QUANTILES = (0.1, 0.9)
PRIOR_READINGS = 10


@dataclass(frozen=True)
class Calibration:
    """Split conformal: a quantile is the forecast plus offset[step] x spread[sensor]."""

    quantiles: np.ndarray
    offset: np.ndarray
    """(quantile, step, variable)."""
    spread: np.ndarray
    """(sensor, variable): the mean absolute error."""

    @classmethod
    def fit(cls, errors: np.ndarray, scale: np.ndarray) -> "Calibration":
        """From actual - forecast, (issue, step, sensor, variable), NaN where nothing was read."""
        relative = np.abs(errors) / scale
        count, total = (~np.isnan(errors)).sum(axis=(0, 1)), np.nansum(relative, axis=(0, 1))
        # A sensor with few errors to go by leans on those of the others.
        typical = total.sum(axis=0) / count.sum(axis=0).clip(1)
        spread = scale * (total + PRIOR_READINGS * typical) / (count + PRIOR_READINGS)
        scores = errors / np.where(spread > 0, spread, 1)
        offset = np.zeros((len(QUANTILES), errors.shape[1], errors.shape[3]))
        for step, variable in np.ndindex(offset.shape[1:]):
            for pool in (scores[:, step, :, variable], scores[..., variable]):
                if len(seen := pool[~np.isnan(pool)]):
                    offset[:, step, variable] = np.quantile(seen, QUANTILES)
                    break
        below = np.array(QUANTILES)[:, None, None] < 0.5
        offset = np.where(below, offset.clip(max=0), offset.clip(min=0))
        return cls(np.array(QUANTILES), offset, spread)

    def margins(self, positions: np.ndarray) -> np.ndarray:
        """(quantile, step, sensor, variable). Position -1 is a sensor that training never saw."""
        spread = np.vstack([self.spread, self.spread.max(axis=0)])[positions]
        return self.offset[:, :, None] * spread
