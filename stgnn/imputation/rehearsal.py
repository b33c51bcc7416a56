"""Hide real readings and estimate them: some to learn the blend from, and others to score it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stgnn.imputation import hiding
from stgnn.imputation.coverage import Coverage
from stgnn.imputation.estimator import Estimates, Estimator
from stgnn.imputation.gaps import Gaps
from stgnn.imputation.scores import mean_of

REHEARSED_CELLS, MOST_ROUNDS = 2**20, 12
"""A small network can spare few readings at once, so it gets several rounds."""


class Hidden(NamedTuple):
    """Of each hidden reading."""

    estimates: Estimates
    truth: np.ndarray
    lengths: np.ndarray
    """Of its gap."""
    around: np.ndarray
    """The mean of its neighbours."""


def rehearse(coverage: Coverage, values: np.ndarray, links: csr_array) -> tuple[Hidden, Hidden]:
    """The lesson and the test, from `values` at `coverage.sample`."""
    random, observed = np.random.default_rng(0), ~np.isnan(values)
    own = coverage.in_service(coverage.sample) & ~observed
    lessons, tests = [], []
    for _ in range(np.clip(REHEARSED_CELLS // values.size, 1, MOST_ROUNDS)):
        varied = hiding.of_every_length(observed, random)
        test, lesson = (hiding.like(own if own.any() else varied, observed, random) for _ in (0, 1))
        rest = np.where(test | lesson | varied, np.nan, values)
        estimator, gaps = Estimator(coverage, rest, links), Gaps(np.isnan(rest))
        estimates, truth = estimator(rest, coverage.sample, gaps), values[gaps.cells]
        around = mean_of(links if links.nnz else estimator.alike, rest)[gaps.cells]
        fields = *estimates, truth, gaps.lengths, around
        hidden = ~np.isnan(truth) & estimator.learned[estimates.sensor]
        lessons.append([field[..., hidden & ~test[gaps.cells]] for field in fields])
        tests.append([field[..., hidden & test[gaps.cells]] for field in fields])
    return _joined(lessons), _joined(tests)


def _joined(rounds: list[list[np.ndarray]]) -> Hidden:
    *estimates, truth, lengths, around = map(np.hstack, zip(*rounds, strict=True))
    return Hidden(Estimates(*estimates), truth, lengths, around)
