"""How much to trust each estimate, by how near the sensor's and its neighbours' readings are."""

from itertools import product

import numpy as np

from stgnn.imputation.estimator import Estimates

BANDS = 1.5 / 2.0 ** np.arange(7)
"""Of nearness. The first band holds the gaps of one step."""
TENTHS = 10
FEWEST_CELLS, MOST_CELLS = 30, 8000


class Blend:
    """For each kind of cell, the weighted mean of the estimates with the least MAE on `truth`."""

    def __init__(self, estimates: Estimates, truth: np.ndarray) -> None:
        shares = product(range(TENTHS, -1, -1), repeat=len(estimates.values))
        choices = np.array([share for share in shares if sum(share) == TENTHS]) / TENTHS
        bands, errors = np.digitize(estimates.nearness, BANDS), estimates.values - truth
        self.weights = np.empty((len(errors), 2, len(BANDS) + 1))
        for alone in (0, 1):
            # Linear interpolation holds until a band shows better. A thin band follows the last.
            best = choices[0]
            for band in range(len(BANDS) + 1):
                cells = np.flatnonzero((bands == band) & (estimates.alone == alone))
                if len(cells) >= FEWEST_CELLS:
                    some = errors[:, cells[:: len(cells) // MOST_CELLS + 1]]
                    best = choices[np.abs(choices @ some).sum(axis=1).argmin()]
                self.weights[:, alone, band] = best

    def __call__(self, estimates: Estimates) -> np.ndarray:
        bands = np.digitize(estimates.nearness, BANDS)
        return (self.weights[:, estimates.alone.astype(int), bands] * estimates.values).sum(axis=0)
