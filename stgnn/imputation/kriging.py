"""Estimate one variable at places, as a weighted mean of the sensors around each."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from stgnn.imputation.coverage import Coverage
from stgnn.imputation.places import located
from stgnn.imputation.scores import mean_of, scores

NEAREST = 16
NUGGETS = (0.25, 1, 4, 16, 64)
"""How unlike two sensors at one spot are, as a multiple of the usual distance between sensors."""
SCORED_CELLS = 2**21


def usable(coverage: Coverage, places: pd.DataFrame) -> np.ndarray:
    """The sensors that have both readings and coordinates. `Kriging` needs two."""
    placed = coverage.network.sensors[places.columns].notna().all(axis=1).to_numpy()
    return placed & (coverage.last >= 0) & coverage.per_sensor


class Kriging:
    """Ordinary kriging with a linear variogram, whose nugget best estimates the sensors."""

    def __init__(self, coverage: Coverage, places: pd.DataFrame) -> None:
        self.coverage, self.used = coverage, usable(coverage, places)
        self.sensors = located(coverage.network.sensors.loc[self.used, places.columns])
        count = self.used.sum()
        others = self.sensors.closest(NEAREST).source.reshape(count, -1)
        distance = self._distances(self.sensors.points, others)
        self.spacing = np.median(distance[:, 0]) or distance.mean() or 1.0
        nugget = self._leave_each_out(others, distance / self.spacing)
        points = located(places).points
        _, nearest = self.sensors.tree.query(points, min(NEAREST, count))
        self.weights = self._kriged(points, nearest, nugget)

    def estimated(self, positions: np.ndarray) -> np.ndarray:
        """(place, time), with NaN where none of a place's sensors has a reading."""
        return mean_of(self.weights, self.coverage.read(positions)[self.used])

    def _leave_each_out(self, others: np.ndarray, distance: np.ndarray) -> float:
        """Set `scores`, and give the best nugget."""
        steps = np.random.default_rng(0).permutation(np.flatnonzero(self.coverage.reporting))
        truth = self.coverage.read(np.sort(steps[: SCORED_CELLS // len(self.used)]))[self.used]
        trials = np.array(
            [mean_of(self._kriged(self.sensors.points, others, it), truth) for it in NUGGETS]
        )
        errors = np.nansum(np.abs(trials - truth), axis=2)
        total = errors.sum(axis=1, keepdims=True)
        # A sensor has no say in the nugget that it is scored with.
        own = trials[(total - errors).argmin(axis=0), np.arange(len(truth))]
        by_rank = np.broadcast_to(1e-9 ** np.arange(others.shape[1]), others.shape)
        estimates = {
            "mae": own,
            "inverse_distance": mean_of(self._matrix(distance.clip(1e-6) ** -2, others), truth),
            "nearest": mean_of(self._matrix(by_rank, others), truth),
        }
        self.scores = scores(estimates, truth, {"each sensor": ~np.isnan(own - truth)})
        return NUGGETS[total.argmin()]

    def _kriged(self, points: np.ndarray, nearest: np.ndarray, nugget: float) -> csr_array:
        count, around = nearest.shape[1], self.sensors.points[nearest]
        between = np.linalg.norm(around[:, :, None] - around[:, None], axis=-1) / self.spacing
        away = self._distances(points, nearest) / self.spacing + nugget
        # The last row and column make the weights add up to 1.
        system = np.ones((len(points), count + 1, count + 1)) - np.eye(count + 1)
        system[:, :count, :count] *= between + nugget
        weights = np.linalg.solve(system, np.c_[away, np.ones(len(points))][..., None])
        # Positive weights keep an estimate among the readings, whichever sensors are silent.
        return self._matrix(weights[:, :count, 0].clip(1e-4 * nugget / away), nearest)

    def _distances(self, points: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.sensors.points[nearest] - points[:, None], axis=-1)

    def _matrix(self, weights: np.ndarray, nearest: np.ndarray) -> csr_array:
        rows = np.arange(len(nearest)).repeat(nearest.shape[1])
        return csr_array(
            (weights.ravel(), (rows, nearest.ravel())), (len(nearest), self.used.sum())
        )
