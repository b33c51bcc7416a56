"""What is known of each link beside its weight. No value depends on a unit of length."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from stgnn.graphs.builders import coordinate_columns
from stgnn.graphs.graph import Graph

LINK_ATTRIBUTES = 3


def link_attributes(graph: Graph) -> Tensor:
    """For each link of `graph.neighbours`: the weight towards its target, that back, its length.

    The length is log(1 + d / mean d), with d from the edge list, or else from the coordinates.
    """
    source, target = _ends(graph)
    if not len(source):
        return torch.zeros(0, LINK_ATTRIBUTES)
    length = _lengths(graph) / graph.whole.derived(_mean_length)
    columns = graph.adjacency[source, target], graph.adjacency[target, source], np.log1p(length)
    return torch.from_numpy(np.column_stack(columns)).float()


def link_offsets(graph: Graph) -> Tensor:
    """For each link of `graph.neighbours`: how far east and north its source is of its target.

    That is in mean links. Without coordinates it is the two ends' degree^-1/2, as MoNet has it.
    """
    if coordinate_columns(graph.snapshot.ndata):
        offsets = _offsets(graph) / graph.whole.derived(_mean_offset)
    else:
        degree = graph.undirected.sum(axis=1)
        offsets = (1 + degree[np.column_stack(_ends(graph))]) ** -0.5
    return torch.from_numpy(offsets).float()


def _ends(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Copies, since SciPy cannot index by arrays whose memory torch owns."""
    return graph.neighbours.source.numpy().copy(), graph.neighbours.target.numpy().copy()


def _offsets(graph: Graph) -> np.ndarray:
    """Zeros where an end has no coordinates."""
    (source, target), nodes = _ends(graph), graph.snapshot.ndata
    if not (columns := coordinate_columns(nodes)):
        return np.zeros((len(source), 2))
    places = np.column_stack([nodes[name] for name in columns])
    offsets = places[source] - places[target]
    if columns[0] == "latitude":
        north, turn = offsets.T
        east = ((turn + 180) % 360 - 180) * np.cos(np.radians(places[target, 0] + north / 2))
        offsets = np.column_stack([east, north])
    return np.nan_to_num(offsets)


def _lengths(graph: Graph) -> np.ndarray:
    if "distance" not in graph.snapshot.edata:
        return np.linalg.norm(_offsets(graph), axis=1)
    ends = tuple(end.numpy() for end in graph.snapshot.edges())
    given = sparse.csr_array((graph.snapshot.edata["distance"].numpy(), ends), (graph.size,) * 2)
    source, target = _ends(graph)
    there = graph.adjacency[source, target] > 0
    return np.where(there, given[source, target], given[target, source])


def _mean_length(graph: Graph) -> float:
    return _unit(_lengths(graph))


def _mean_offset(graph: Graph) -> float:
    return _unit(np.linalg.norm(_offsets(graph), axis=1))


def _unit(lengths: np.ndarray) -> float:
    return float(lengths[lengths > 0].mean()) if lengths.any() else 1.0
