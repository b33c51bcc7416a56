"""Intervals from the errors that a model made on its validation period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stgnn.errors import StgnnError

DEFAULT_QUANTILES = (0.1, 0.9)
LEVELS = np.r_[0.001, 0.005, np.linspace(0.01, 0.99, 99), 0.995, 0.999]
SMALL = 0.02
"""Of a sensor's scale. Added before a logarithm, so that an exact zero does not dominate."""
PRIOR_ERRORS = 60
"""An effect that rests on fewer errors than this is mostly ignored."""
MOST_FITTED_ERRORS, FOLDS = 200_000, 4
NARROWEST = 0.05
"""Of an offset, when an error is measured against it."""


class Situation(NamedTuple):
    """What is known of each forecast when it is issued."""

    signs: list[np.ndarray]
    """Of a hard forecast. Each broadcasts to (issue, step, sensor, variable)."""
    hour: np.ndarray
    """(issue, step): of the valid time, on the local clock."""

    @classmethod
    def read(
        cls, forecast: np.ndarray, changes: list[np.ndarray], stale: np.ndarray, hour: np.ndarray
    ) -> "Situation":
        """From the scaled forecast, and the sizes of recent and forecast changes."""
        level = forecast.clip(-4, 4)
        step = np.log(np.arange(1, level.shape[1] + 1, dtype=np.float32))[:, None, None]
        sizes = [np.log(size + SMALL) for size in changes]
        levels = [level, np.abs(level), np.abs(level + 0.7)]
        return cls([np.ones(1, np.float32), step, stale, *sizes, *levels], hour)

    def of(self, issues: np.ndarray) -> "Situation":
        return Situation(
            [it[issues] if it.ndim == 4 else it for it in self.signs], self.hour[issues]
        )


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
    usual_miss: np.ndarray | None = None
    """The mean of `misses` on validation. With it, intervals follow the model's recent errors."""
    pooled: np.ndarray | None = None
    """Whether those are the errors of all sensors, and not of each alone."""

    @property
    def adapts(self) -> bool:
        return self.usual_miss is not None

    @classmethod
    def fit(
        cls, errors: np.ndarray, situation: Situation, issues: np.ndarray, *, pooled: bool
    ) -> "Calibration":
        """From scaled actual - forecast, (issue, step, sensor, variable), NaN without a reading."""
        _, steps, _, variables = errors.shape
        # Each stretch of time is judged by a fit to the others, as the future will be.
        fold = (issues.argsort().argsort() * FOLDS // len(issues))[:, None, None, None]
        scores = np.empty_like(errors)
        for held in np.unique(fold):
            others = cls._of_difficulty(np.where(fold == held, np.nan, errors), situation)
            rows = fold.ravel() == held
            scores[rows] = errors[rows] / others.difficulty(situation.of(rows))
        fitted = cls._of_difficulty(errors, situation)
        if len(issues) < FOLDS:
            scores = errors / fitted.difficulty(situation)
        for step, variable in np.ndindex(steps, variables):
            for pool in (scores[:, step, :, variable], scores[..., variable], scores):
                if len(pool := pool[~np.isnan(pool)]):
                    fitted.offset[:, step, variable] = _quantiles(np.sort(pool))
                    break
        misses = np.ma.masked_invalid(fitted.misses(scores).reshape(-1, variables))
        usual = misses.mean(axis=0).filled(0.2).clip(0.02, 0.5)
        return replace(fitted, usual_miss=usual, pooled=np.array(pooled))

    @classmethod
    def _of_difficulty(cls, errors: np.ndarray, situation: Situation) -> "Calibration":
        """All but the offsets."""
        _, steps, sensors, variables = errors.shape
        random, fits = np.random.default_rng(0), []
        for variable in range(variables):
            seen = np.flatnonzero(~np.isnan(errors[..., variable]))
            seen = random.choice(seen, min(len(seen), MOST_FITTED_ERRORS), replace=False)
            at: tuple[Any, ...] = (*np.unravel_index(np.sort(seen), errors.shape[:3]), variable)
            signs = [np.broadcast_to(sign, errors.shape)[at] for sign in situation.signs]
            x, y = np.column_stack(signs).astype(float), np.log(np.abs(errors[at]) + SMALL)
            shrink = np.diag([1e-9] + [PRIOR_ERRORS / 10] * (len(signs) - 1))
            fit = [np.linalg.solve(x.T @ x + shrink, x.T @ y)]
            y = y - x @ fit[0]
            for group, size in [(at[2], sensors), (situation.hour[at[:2]], 24)]:
                count = np.bincount(group, minlength=size)
                fit.append(np.bincount(group, y, size) / (count + PRIOR_ERRORS))
                y = y - fit[-1][group]
            fits.append(fit)
        slopes, by_sensor, by_hour = map(np.column_stack, zip(*fits, strict=True))
        return cls(LEVELS, np.zeros((len(LEVELS), steps, variables)), slopes, by_sensor, by_hour)

    def difficulty(self, situation: Situation) -> np.ndarray:
        terms = [
            slope * sign
            for slope, sign in zip(self.slopes.astype(np.float32), situation.signs, strict=True)
        ]
        terms += [self.by_sensor, self.by_hour[situation.hour[..., None]]]
        # Most terms are the same for every step, so they are summed before they are spread.
        return np.exp(
            sum(term.astype(np.float32, copy=False) for term in sorted(terms, key=np.size))
        )

    def misses(self, scores: np.ndarray) -> np.ndarray:
        """For each error / difficulty: near 0 inside the default interval, and near 1 outside.

        It is smooth, so that rounding in a forecast cannot make an interval jump.
        """
        low, high = (self.offsets(level).astype(scores.dtype) for level in DEFAULT_QUANTILES)
        beyond = np.maximum(scores / low.clip(max=-NARROWEST), scores / high.clip(min=NARROWEST))
        return 1 - 1 / (1 + np.square(np.square(beyond.clip(max=100))))

    def for_sensors(self, positions: np.ndarray) -> "Calibration":
        """-1, an unknown sensor, counts as the hardest."""
        return replace(
            self, by_sensor=np.vstack([self.by_sensor, self.by_sensor.max(axis=0)])[positions]
        )

    def offsets(self, quantile: float) -> np.ndarray:
        """(step, 1, variable)."""
        place = np.interp(quantile, self.levels, np.arange(len(self.levels)))
        below, above = self.offset[math.floor(place)], self.offset[math.ceil(place)]
        return (below + place % 1 * (above - below))[:, None]


def checked_quantiles(quantiles: Sequence[float] | None) -> tuple[float, ...]:
    """The default two, and any others asked for, in order."""
    asked = [] if quantiles is None else [float(quantile) for quantile in quantiles]
    for quantile in asked:
        if not LEVELS[0] <= quantile <= LEVELS[-1]:
            raise StgnnError(f"A quantile is from {LEVELS[0]} to {LEVELS[-1]}, not {quantile}.")
    return tuple(sorted({*DEFAULT_QUANTILES, *asked}))


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """With the conformal (n + 1) correction, and on the forecast's own side of it."""
    values = np.interp(LEVELS * (len(ordered) + 1), np.arange(1, len(ordered) + 1), ordered)
    return np.select([LEVELS < 0.495, LEVELS > 0.505], [values.clip(max=0), values.clip(min=0)])
