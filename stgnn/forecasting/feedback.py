"""Intervals that widen and narrow with the model's own recent errors."""

import numpy as np

from stgnn.forecasting.intervals import Calibration
from stgnn.network.grid import TimeGrid

FEEDBACK_HORIZONS = 4
PRIOR_ERRORS = 60
"""Fewer recent errors than this say less than validation did."""
STRENGTH, BOUNDS = 0.9, (0.4, 3.0)


class Feedback:
    """Judges one forecast in each horizon of time, so that every valid time has exactly one.

    They are made again from the data, so a forecast needs no record of earlier ones. Ask for issue
    positions in order: what later ones no longer need is forgotten.
    """

    def __init__(
        self, calibration: Calibration, grid: TimeGrid, horizon: int, *, needed: bool
    ) -> None:
        self.calibration, self.horizon = calibration, horizon
        self.active = needed and calibration.adapts
        self._phase = grid.epoch % horizon
        self._judged: dict[int, np.ndarray] = {}
        """The sum and the count of each forecast's misses, as (2, step, sensor, variable)."""

    def wanted(self, issues: np.ndarray) -> np.ndarray:
        """The earlier issue positions whose errors `factor` has yet to learn."""
        return (
            np.setdiff1d(self._earlier(issues), list(self._judged)) if self.active else issues[:0]
        )

    def learn(self, earlier: np.ndarray, scores: np.ndarray) -> None:
        """`scores` are errors over their expected size, NaN where there is none to judge."""
        misses = self.calibration.misses(scores)
        sums = np.stack([np.nan_to_num(misses), ~np.isnan(misses)], axis=1)
        if self.calibration.pooled:
            sums = sums.sum(axis=3, keepdims=True)
        self._judged |= dict(zip(earlier.tolist(), sums, strict=True))

    def factor(self, issues: np.ndarray) -> np.ndarray | float:
        """For the intervals issued at each position, from the valid times up to it."""
        if not self.active or (usual := self.calibration.usual_miss) is None:
            return 1.0
        earlier, horizon = self._earlier(issues), self.horizon
        self._judged = {at: it for at, it in self._judged.items() if at >= earlier[0]}
        times = (earlier[:, None] + np.arange(1, horizon + 1)).ravel()
        running = np.concatenate([self._judged[at] for at in earlier.tolist()], axis=1).cumsum(1)
        now, before = (times.searchsorted(issues - n) for n in (0, FEEDBACK_HORIZONS * horizon))
        total, count = running[:, now] - running[:, before]
        miss = (total + PRIOR_ERRORS * usual) / (count + PRIOR_ERRORS)
        # With exponential tails, errors k times as large turn a miss rate p into p^(1/k).
        return ((np.log(usual) / np.log(miss)) ** STRENGTH).clip(*BOUNDS)[:, None]

    def _earlier(self, issues: np.ndarray) -> np.ndarray:
        newest = issues - 1 - (issues - 1 - self._phase) % self.horizon
        return np.unique(newest[:, None] - self.horizon * np.arange(FEEDBACK_HORIZONS + 1))
