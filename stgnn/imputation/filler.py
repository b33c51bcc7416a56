"""Fill the gaps of one variable, and find out how well that goes."""

import logging

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from stgnn.errors import some
from stgnn.imputation.blend import FEWEST_CELLS, Blend
from stgnn.imputation.coverage import Coverage
from stgnn.imputation.estimator import DRIFT_STEPS, Estimates, Estimator
from stgnn.imputation.gaps import Gaps
from stgnn.imputation.regression import linked
from stgnn.imputation.rehearsal import Hidden, rehearse
from stgnn.imputation.scores import scores

log = logging.getLogger(__name__)
KINDS_OF_GAP = {"1 step": 1, "2 to 12 steps": 12, "longer": np.inf}


class Filler:
    """Learns from the sample of a `Coverage`, and then fills any part of the history."""

    def __init__(self, coverage: Coverage) -> None:
        self.coverage = coverage
        links = linked(coverage.network) if coverage.per_sensor else csr_array((1, 1))
        values = np.ascontiguousarray(coverage.read(coverage.sample))
        lesson, test = rehearse(coverage, values, links)
        self.blend = Blend(lesson.estimates, lesson.truth)
        self.scores = self._scores(test)
        self.estimator = Estimator(coverage, values, links)
        if (missed := (coverage.last >= 0) & ~self.estimator.learned).any():
            ids = some(coverage.network.sensors.index[missed])
            log.warning('Too rarely heard to fill "%s" of: %s.', coverage.name, ids)

    def filled(self, part: np.ndarray) -> np.ndarray:
        """Consecutive positions, with estimates in the gaps of the sensors in service."""
        start, stop = part[0] - DRIFT_STEPS, part[-1] + 1 + DRIFT_STEPS
        positions = np.arange(max(start, 0), min(stop, self.coverage.network.steps))
        values = np.ascontiguousarray(self.coverage.read(positions))
        gaps = Gaps(np.isnan(values))
        wanted = self.coverage.in_service(positions) & self.estimator.learned[:, None]
        blended = self._blended(self.estimator(values, positions, gaps))
        values[gaps.cells] = np.where(wanted[gaps.cells], blended, np.nan)
        return values[:, part[0] - positions[0] :][:, : len(part)]

    def _blended(self, estimates: Estimates) -> np.ndarray:
        """Within the variable's range, and no further outside the sensor's than that is wide."""
        low, high = self.coverage.low, self.coverage.high
        floor = np.maximum(low - (high - low), np.nanmin(low))
        ceiling = np.minimum(high + (high - low), np.nanmax(high))
        return self.blend(estimates).clip(floor[estimates.sensor], ceiling[estimates.sensor])

    def _scores(self, test: Hidden) -> pd.DataFrame:
        linear = test.estimates.values[0]
        ways = {
            "mae": self._blended(test.estimates),
            "linear": linear,
            "neighbours": np.where(np.isnan(test.around), linear, test.around),
        }
        kind = np.digitize(test.lengths, list(KINDS_OF_GAP.values()), right=True)
        groups = {name: kind == at for at, name in enumerate(KINDS_OF_GAP)}
        groups = {name: cells for name, cells in groups.items() if cells.sum() >= FEWEST_CELLS}
        return scores(ways, test.truth, groups | {"all": np.ones(len(kind), bool)})
