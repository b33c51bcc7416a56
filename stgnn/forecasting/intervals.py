"""Intervals from the errors that a model made on its validation period."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stgnn.errors import StgnnError

DEFAULT_QUANTILES = (0.1, 0.9)
LEVELS = np.r_[0.001, 0.005, np.linspace(0.01, 0.99, 99), 0.995, 0.999]
SMALL = 0.02
"""Of a sensor's scale. Added before a logarithm, so that an exact zero does not dominate."""
PRIOR_ERRORS = 60
"""An effect that rests on fewer errors than this is mostly ignored."""
MOST_FITTED_ERRORS = 200_000


class Situation(NamedTuple):
    """What is known of each forecast when it is issued.

    All broadcast to (issue, step, sensor, variable), and the first three are in scaled units.
    """

    forecast: np.ndarray
    move: np.ndarray
    """From the last reading to the forecast."""
    changes: list[np.ndarray]
    """How much the readings have lately changed: from step to step, and from season to season."""
    stale: np.ndarray
    hour: np.ndarray
    """Of the valid time, on the local clock."""

    def signs(self) -> list[np.ndarray]:
        """The signs of a hard forecast."""
        level = self.forecast.clip(-4, 4)
        step = np.log(np.arange(1, level.shape[1] + 1, dtype=np.float32))[:, None, None]
        sizes = [np.log(size + SMALL) for size in (*self.changes, np.abs(self.move))]
        levels = [level, np.abs(level), np.abs(level + 0.7)]
        return [np.ones(1, np.float32), step, self.stale, *sizes, *levels]


@dataclass(frozen=True)
class Calibration:
    """Split conformal prediction: quantile = forecast + offset[level, step] x difficulty.

    Difficulty is the size of error to expect: a log-linear fit on the situation, with an effect
    for each sensor and each hour. The offsets are quantiles of error / difficulty. The last axis
    of each array is the variable.
    """

    levels: np.ndarray
    offset: np.ndarray
    slopes: np.ndarray
    by_sensor: np.ndarray
    by_hour: np.ndarray

    @classmethod
    def fit(cls, errors: np.ndarray, situation: Situation) -> "Calibration":
        """From scaled actual - forecast, (issue, step, sensor, variable), NaN without a reading."""
        _, steps, sensors, variables = errors.shape
        signs = [np.broadcast_to(sign, errors.shape) for sign in situation.signs()]
        hours = np.broadcast_to(situation.hour, errors.shape)
        slopes, by_sensor, by_hour = (np.zeros((n, variables)) for n in (len(signs), sensors, 24))
        for variable in range(variables):
            seen = np.flatnonzero(~np.isnan(errors[..., variable]))
            seen = np.random.default_rng(0).choice(seen, min(len(seen), MOST_FITTED_ERRORS), False)
            at: tuple[Any, ...] = (*np.unravel_index(seen, errors.shape[:3]), variable)
            x = np.column_stack([sign[at] for sign in signs]).astype(float)
            y = np.log(np.abs(errors[at]) + SMALL)
            shrink = np.diag([1e-9] + [PRIOR_ERRORS / 10] * (len(signs) - 1))
            slopes[:, variable] = np.linalg.solve(x.T @ x + shrink, x.T @ y)
            y = y - x @ slopes[:, variable]
            for effect, group in [(by_sensor, at[2]), (by_hour, hours[at])]:
                count = np.bincount(group, minlength=len(effect))
                effect[:, variable] = np.bincount(group, y, len(effect)) / (count + PRIOR_ERRORS)
                y = y - effect[group, variable]

        fitted = cls(LEVELS, np.zeros((len(LEVELS), steps, variables)), slopes, by_sensor, by_hour)
        scores = errors / fitted.difficulty(situation, np.arange(sensors))
        for step, variable in np.ndindex(steps, variables):
            for pool in (scores[:, step, :, variable], scores[..., variable]):
                if len(pool := pool[~np.isnan(pool)]):
                    fitted.offset[:, step, variable] = _quantiles(np.sort(pool))
                    break
        return fitted

    def difficulty(self, situation: Situation, positions: np.ndarray) -> np.ndarray:
        """For sensors by their positions. -1, an unknown one, counts as the hardest."""
        by_sensor = np.vstack([self.by_sensor, self.by_sensor.max(axis=0)])[positions]
        terms = (
            slope * sign
            for slope, sign in zip(self.slopes.astype(np.float32), situation.signs(), strict=True)
        )
        return np.exp(sum(terms) + by_sensor + self.by_hour[situation.hour[..., 0]])

    def offsets(self, quantile: float) -> np.ndarray:
        """(step, 1, variable)."""
        at = np.apply_along_axis(lambda row: np.interp(quantile, self.levels, row), 0, self.offset)
        return at[:, None]


def checked_quantiles(quantiles: Sequence[float] | None) -> tuple[float, ...]:
    """The default two, and any others asked for, in order."""
    for quantile in quantiles or ():
        if not LEVELS[0] <= quantile <= LEVELS[-1]:
            raise StgnnError(f"A quantile is from {LEVELS[0]} to {LEVELS[-1]}, not {quantile}.")
    return tuple(sorted({*DEFAULT_QUANTILES, *(quantiles or ())}))


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """With the conformal (n + 1) correction, and on the forecast's own side of it."""
    values = np.interp(LEVELS * (len(ordered) + 1), np.arange(1, len(ordered) + 1), ordered)
    return np.select([LEVELS < 0.495, LEVELS > 0.505], [values.clip(max=0), values.clip(min=0)])
