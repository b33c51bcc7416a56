"""The smoothest patterns on a graph: the first eigenvectors of its Laplacian."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from torch import Tensor

from stgnn.graphs.graph import Graph, operator
from stgnn.graphs.propagation import Operator

MOST_SENSORS_FOR_A_DENSE_SOLVER = 500
LARGEST_EIGENVALUE = 2.0


class Spectrum(NamedTuple):
    transform: Operator
    """U^T. The modes take the first rows of its result, and its transpose leads back."""
    frequencies: Tensor
    """Each mode's eigenvalue, over the first that was left out of its component."""


def spectrum(graph: Graph, modes: int) -> Spectrum:
    """Up to `modes` for each connected component, so that small ones crowd out no other."""
    component = connected_components(graph.undirected, directed=False)[1]
    order, bounds = component.argsort(kind="stable"), np.r_[0, np.bincount(component).cumsum()]
    laplacian = sparse.csr_array(graph.normalised_laplacian())[order][:, order]
    parts = [_lowest(laplacian[start:stop, start:stop], modes) for start, stop in pairwise(bounds)]
    frequencies, vectors = zip(*parts, strict=True)
    transform = sparse.block_diag(vectors, format="csr")[order.argsort()].T
    transform.resize((graph.size, graph.size))
    return Spectrum(operator(transform), torch.from_numpy(np.concatenate(frequencies)).float())


def _lowest(laplacian: sparse.csr_array, modes: int) -> tuple[np.ndarray, sparse.coo_array]:
    if (size := laplacian.shape[0]) <= max(MOST_SENSORS_FOR_A_DENSE_SOLVER, 2 * modes):
        values, vectors = np.linalg.eigh(laplacian.toarray())
    else:
        start = np.random.default_rng(0).random(size)
        # On a long road the lowest lie so close together that only inverting finds them soon.
        values, vectors = eigsh(laplacian.tocsc(), modes + 1, sigma=-1e-4, v0=start)
        values, vectors = np.sort(values), vectors[:, values.argsort()]
    limit = values[modes] if size > modes else LARGEST_EIGENVALUE
    return values[:modes] / max(limit, 1e-9), sparse.coo_array(vectors[:, :modes])
