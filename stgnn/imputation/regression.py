"""Each sensor's neighbours, and regressions on them as sparse matrices."""

import numpy as np
from scipy.sparse import csr_array

from stgnn.graphs import builders
from stgnn.network.network import SensorNetwork

LINKED, ALIKE = 6, 10
MOST_SNAPSHOTS = 16
CORRELATION_CELLS = 2**23
"""Every pair is compared, so more sensors get fewer steps, and the work grows only as they do."""
MOST_ROWS = 8192
RIDGE, RIDGE_ROWS = 0.02, 20


def linked(network: SensorNetwork) -> csr_array:
    """Each sensor's strongest links, either way, over the life of a graph that changes."""
    count = len(network.sensors)
    total = csr_array((count, count))
    if network.builder == "correlation":  # `alike` finds those.
        return total
    times = network.grid.times(np.linspace(0, network.steps - 1, MOST_SNAPSHOTS))
    for snapshot in np.unique(network.timeline.in_force(times)):
        links = network.timeline.links(snapshot)
        total += _matrix(links.where(links.source != links.target), count)
    both = (total + total.T).tocoo()
    links = builders.Links(both.col, both.row, both.data).where(np.lexsort((-both.data, both.row)))
    rank = np.arange(both.nnz) - links.target.searchsorted(links.target)
    return _matrix(links.where(rank < LINKED), count)


def alike(deviations: np.ndarray) -> csr_array:
    """In each sensor's row, the correlations of the sensors that follow it most closely."""
    every = max(1, deviations.size // CORRELATION_CELLS)
    return _matrix(builders.correlated(deviations[:, ::every].T, ALIKE), len(deviations))


def regress(targets: np.ndarray, inputs: np.ndarray, uses: csr_array) -> list[csr_array]:
    """Two matrices, as sparse as `uses`, that take the inputs to the targets.

    The first best fits the targets' levels, and the second their changes from step to step.
    """
    level, change = np.zeros(uses.nnz, np.float32), np.zeros(uses.nnz, np.float32)
    for sensor, target in enumerate(targets):
        row = slice(*uses.indptr[sensor : sensor + 2])
        terms = inputs[uses.indices[row]]
        level[row] = _robust_ridge(terms, target)
        change[row] = _robust_ridge(np.diff(terms), np.diff(target))
    return [csr_array((it, uses.indices, uses.indptr), uses.shape) for it in (level, change)]


def _robust_ridge(terms: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Ridge regression, and then again with less trust in the steps that it fitted badly."""
    if not len(steps := np.flatnonzero(~np.isnan(target))):
        return np.zeros(len(terms))
    steps = steps[:: len(steps) // MOST_ROWS + 1]
    terms, target = terms.take(steps, axis=1), target[steps]
    penalty = terms.var(axis=1) * (RIDGE * len(target) + RIDGE_ROWS)
    weights = _ridge(terms, target, penalty)
    if not ((error := np.abs(target - weights @ terms)).any() and target.std()):
        return weights
    trust = (error / error.mean()).clip(0.3) ** -0.5
    # The closer the fit, the less noise there is for a penalty to guard against.
    return _ridge(terms * trust, target * trust, penalty * error.mean() / target.std())


def _ridge(terms: np.ndarray, target: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    gram = (terms @ terms.T).astype(np.float64)
    # Terms that are constant, or copies of each other, must leave it solvable.
    gram += np.diag(penalty + np.where(gram.diagonal(), 1e-5 * gram.diagonal(), 1))
    return np.linalg.solve(gram, terms @ target).astype(np.float32)


def _matrix(links: builders.Links, count: int) -> csr_array:
    return csr_array((links.weight, (links.target, links.source)), (count, count), np.float32)
