"""A coarser graph, whose nodes are districts of closely linked sensors."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from stgnn.graphs.graph import Graph, operator, without_loops
from stgnn.graphs.propagation import Operator


class Districts(NamedTuple):
    """Each operator keeps the districts in the first of as many rows as there are sensors."""

    pool: Operator
    """The mean of each district's sensors."""
    between: Operator
    """The weighted mean of the districts that each district has links with."""
    spread: Operator
    """For each sensor, its district's row."""


def districts(graph: Graph, levels: int) -> Districts:
    """Of up to 2^levels sensors. A cluster keeps those of the whole graph."""
    district = graph.whole.derived(graclus, levels)[graph.sensors.numpy()]
    members = _membership(np.unique(district, return_inverse=True)[1])
    between = without_loops(members.T @ graph.undirected @ members)
    return Districts(
        operator(members.T).averaging(), operator(between).averaging(), operator(members)
    )


def graclus(graph: Graph, levels: int) -> np.ndarray:
    """Each sensor's district, after pairing districts `levels` times (Dhillon et al., 2007)."""
    district = np.arange(graph.size)
    for _ in range(levels):
        members = _membership(district)
        district = _paired(members.T @ graph.undirected @ members)[district]
    return district


def _paired(links: sparse.sparray) -> np.ndarray:
    """Each node, or its partner. Pairs form in order of normalised cut, w (1 / d_i + 1 / d_j)."""
    degree, pairs = links.sum(axis=1), sparse.triu(links, 1, format="coo")
    one, other = pairs.coords
    cut = pairs.data * (1 / degree[one] + 1 / degree[other])
    # Rounded, so that ties fall the same way on every machine.
    order = np.lexsort((other, one, -cut.round(9)))
    leader, taken = np.arange(links.shape[0]), set()
    for first, second in zip(one[order].tolist(), other[order].tolist(), strict=True):
        if first not in taken and second not in taken:
            taken |= {first, second}
            leader[second] = first
    return leader


def _membership(district: np.ndarray) -> sparse.csr_array:
    """(sensor, district)."""
    size = len(district)
    return sparse.csr_array((np.ones(size), (np.arange(size), district)), shape=(size, size))
