"""Ways to divide a graph: each neighbourhood into subsets, and the sensors into regions."""

from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from stgnn.graphs.backend import metis
from stgnn.graphs.graph import Graph, operator, without_loops
from stgnn.graphs.propagation import Operator

Strategy = Literal["uniform", "distance", "centre", "flow"]


def partition(graph: Graph, strategy: Strategy, hops: int, centre: int | None) -> list[Operator]:
    """One operator for each subset.

    uniform   the sensor with its neighbours
    distance  itself, then those 1, 2, ... `hops` links away
    centre    itself with those as near the centre, those nearer, those further
    flow      itself, those upstream, those downstream
    """
    itself = sparse.eye_array(graph.size)
    if strategy == "flow":
        links = without_loops(graph.adjacency)
        return [operator(subset).averaging() for subset in (itself, links.T, links)]
    if strategy == "distance":
        rings, reached = [itself], itself
        for _ in range(hops):
            ring = rings[-1] @ graph.undirected
            rings.append(ring - ring * (reached > 0))
            reached = reached + ring
        return [operator(ring).averaging() for ring in rings]
    around = graph.around.averaging()
    if strategy == "uniform":
        return [around]
    depth = torch.from_numpy(graph.whole.derived(_hops_to_centre, centre))[graph.sensors]
    outward = depth[around.source] - depth[around.target]
    return [around.where(keep) for keep in (outward == 0, outward < 0, outward > 0)]


def regions(graph: Graph, size: int) -> Tensor:
    """A number for each sensor, shared by about `size` sensors that have few links to the rest."""
    count, links = -(-graph.size // size), operator(graph.undirected)
    if count == 1 or size == 1 or not len(links.weight):
        return torch.arange(graph.size) * count // graph.size
    return metis(links.graph, count)


def _hops_to_centre(graph: Graph, centre: int | None) -> np.ndarray:
    """A component's centre is the middle of its longest path, found by two sweeps."""
    from scipy.sparse.csgraph import connected_components, dijkstra

    links = graph.undirected
    component = connected_components(links, directed=False)[1]

    def hops_from(starts: np.ndarray) -> np.ndarray:
        return dijkstra(links, indices=starts, unweighted=True, min_only=True)

    def lowest(score: np.ndarray) -> np.ndarray:
        order = np.lexsort((score, component))
        return order[np.diff(component[order], prepend=-1) > 0]

    from_one_end = hops_from(lowest(-hops_from(lowest(component))))
    from_other_end = hops_from(lowest(-from_one_end))
    centres = lowest(np.maximum(from_one_end, from_other_end))
    if centre is not None:
        centres[component[centre]] = centre
    return hops_from(centres)
