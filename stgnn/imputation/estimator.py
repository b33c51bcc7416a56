"""Several estimates of each missing reading, from the sensor's neighbours and its own history."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array, eye_array, hstack

from stgnn.imputation.coverage import Coverage
from stgnn.imputation.gaps import Gaps
from stgnn.imputation.regression import alike, regress

DRIFT_STEPS, DRIFT_DOUBT = 257, 0.5
"""A window for the local mean of errors, and a share of it that joins them as errors of 0."""


class Estimates(NamedTuple):
    """For some missing cells."""

    values: np.ndarray
    """(estimate, cell). The first is linear interpolation."""
    sensor: np.ndarray
    nearness: np.ndarray
    """As in `Gaps`."""
    alone: np.ndarray
    """Whether most of the sensor's neighbours are silent too."""


class Estimator:
    """Splits readings into a weekly profile and deviations from it, which neighbours explain.

    One regression explains the deviations, which suits long gaps. Another explains their changes
    from step to step, which suits short ones. Both are learned from `values` at `coverage.sample`.
    """

    def __init__(self, coverage: Coverage, values: np.ndarray, links: csr_array) -> None:
        self.week, count = coverage.week, len(values)
        # Counts and concentrations vary more when they are high, and their roots far less so.
        self.rooted = not (coverage.low < 0).any()
        self.learned = ~np.isnan(values).all(axis=1)
        self.centre, self.spread, self.persistence = np.ones((3, count))
        self.profiles = np.zeros((count, 7 * self.week.per_day), np.float32)
        usual, slots = np.zeros(values.shape, np.float32), self.week.slots(coverage.sample)
        for sensor in np.flatnonzero(self.learned):
            own = self._root(values[sensor])
            self.centre[sensor] = centre = np.nanmean(own)
            self.profiles[sensor], usual[sensor] = self.week.profile(own - centre, slots)
            self.spread[sensor] = np.nanstd(rest := own - centre - usual[sensor]) or 1
            self.persistence[sensor] = _persistence(rest)

        deviations = self._deviations(values, usual)
        self.alike = alike(deviations)
        inputs, _ = self._inputs(deviations, usual, Gaps(np.isnan(values)))
        neighbours = self.alike + links
        uses = hstack([neighbours, neighbours + eye_array(count), np.ones((count, 1))], "csr")
        self.level, self.change = regress(deviations, inputs, uses)

    def __call__(self, values: np.ndarray, positions: np.ndarray, gaps: Gaps) -> Estimates:
        cells, usual = gaps.cells, self.profiles.take(self.week.slots(positions), axis=1)
        deviations = self._deviations(values, usual)
        inputs, alone = self._inputs(deviations, usual, gaps)
        level, change = self.level @ inputs, self.change @ inputs
        found = [
            level[cells] + _drift(deviations - level, gaps),
            level[cells] + gaps.across(deviations - level),
            change[cells] + gaps.across(deviations - change),
        ]
        roots = np.array(found) + usual[cells] + self.centre[cells[0]]
        restored = roots.clip(0) ** 2 if self.rooted else roots
        # Where a gap has neither end, only the level has anything to go on.
        every = np.where(gaps.nearness, np.vstack([gaps.across(values), restored]), restored[0])
        return Estimates(every, cells[0], gaps.nearness, alone)

    def _root(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(values) if self.rooted else values

    def _deviations(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        # Only a centred value fits in float32 without loss.
        centred = np.subtract(self._root(values), self.centre[:, None], out=np.empty_like(usual))
        return centred - usual

    def _inputs(
        self, deviations: np.ndarray, usual: np.ndarray, gaps: Gaps
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows of deviations, rows of profiles and a row of ones. Also `Estimates.alone`.

        The regressions need every neighbour, so gaps get a rough guess: what the sensors alike
        read if any do, corrected by the gap's ends for as long as a deviation tends to last.
        """
        guesses, sensor = np.where(gaps.missing, 0, deviations), gaps.cells[0]
        spread, members = self.spread[:, None].astype(np.float32), self.alike.sign()
        heard = members @ (~gaps.missing).astype(np.float32)
        around = self.alike @ (guesses / spread) * spread / heard.clip(1)
        heard = heard[gaps.cells]
        lasting = self.persistence[sensor] ** (1 / gaps.nearness.clip(1e-9))
        together = around[gaps.cells] + lasting * gaps.across(deviations - around)
        apart = lasting * gaps.across(deviations)
        doubt = (1 - self.alike.max(axis=1).toarray() ** 2).clip(1e-3)[sensor]
        guesses[gaps.cells] = (heard * together + doubt * apart) / (heard + doubt)
        inputs = np.vstack([guesses, usual, np.ones_like(usual[0])])
        return inputs, 3 * heard <= members.sum(axis=1)[sensor]


def _persistence(deviations: np.ndarray) -> float:
    """The share of a deviation that is left a step later."""
    earlier, later = deviations[:-1], deviations[1:]
    size = np.nansum(earlier**2 + later**2) / 2
    return max(0, np.nansum(earlier * later) / (size or 1))


def _drift(errors: np.ndarray, gaps: Gaps) -> np.ndarray:
    """The mean error around each cell, or less of it where few readings are near."""
    total, share = (
        uniform_filter1d(values, DRIFT_STEPS, output=np.float32, mode="constant")[gaps.cells]
        for values in (np.where(gaps.missing, 0, errors), ~gaps.missing)
    )
    return total / (share + DRIFT_DOUBT)
