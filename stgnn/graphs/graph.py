"""The graph as blocks see it: a DGL snapshot, and the normalised operators made from it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from stgnn.graphs.backend import DGLGraph, dgl
from stgnn.graphs.propagation import Operator

Derived = TypeVar("Derived")


class Graph:
    """One snapshot. A[i, j] is the weight of the link from i to j, so j is downstream of i."""

    def __init__(
        self, snapshot: DGLGraph, whole: "Graph | None" = None, sensors: Tensor | None = None
    ) -> None:
        self.snapshot, self._whole = snapshot, whole
        self.size: int = snapshot.num_nodes()
        self.sensors = torch.arange(self.size) if sensors is None else sensors
        """Each node's position in the whole graph."""
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def from_links(cls, source: Tensor, target: Tensor, weight: Tensor, size: int) -> "Graph":
        snapshot = dgl.graph((source, target), num_nodes=size)
        snapshot.edata["weight"] = weight
        return cls(snapshot)

    @classmethod
    def unweighted(cls, links: Tensor, size: int) -> "Graph":
        """From (source, target) of each link."""
        source, target = links
        return cls.from_links(source, target, torch.ones(len(source)), size)

    @property
    def whole(self) -> "Graph":
        """The graph that this one is a cluster of, or else itself."""
        return self._whole or self

    def among(self, sensors: Tensor) -> "Graph":
        """The cluster of some nodes. It keeps the scales of the whole, to act like it inside."""
        cluster = self.snapshot.subgraph(sensors, store_ids=False)
        return Graph(cluster, self.whole, self.sensors[sensors])

    def derived(self, make: Callable[..., Derived], *options: Hashable) -> Derived:
        """`make(graph, *options)`, computed once. Blocks keep nothing of a graph themselves."""
        if (make, options) not in self._derived:
            self._derived[make, options] = make(self, *options)
        return self._derived[make, options]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """A, scaled so that the heaviest link between two sensors is 1, whatever its unit."""
        source, target = (ends.numpy() for ends in self.snapshot.edges())
        weight = self.snapshot.edata["weight"].double().numpy() / self.whole._heaviest
        return sparse.csr_array((weight, (source, target)), shape=(self.size,) * 2)

    @cached_property
    def undirected(self) -> sparse.csr_array:
        """W = max(A, A^T), without self-loops."""
        return without_loops(self.adjacency.maximum(self.adjacency.T))

    @cached_property
    def upstream(self) -> Operator:
        """The weighted mean of the sensors that link to each sensor."""
        return operator(self.adjacency.T).averaging()

    @cached_property
    def downstream(self) -> Operator:
        """The weighted mean of the sensors that each sensor links to."""
        return operator(self.adjacency).averaging()

    @cached_property
    def neighbours(self) -> Operator:
        """The weighted mean of the sensors that each sensor has a link with, either way."""
        return operator(self.undirected).averaging()

    @cached_property
    def around(self) -> Operator:
        """W + I: the links either way, with a self-loop of weight 1 on every sensor."""
        return operator(self.undirected + sparse.eye_array(self.size))

    @cached_property
    def looped(self) -> Operator:
        """The links, with a self-loop of weight 1 on every sensor."""
        return operator(without_loops(self.adjacency).T + sparse.eye_array(self.size))

    @cached_property
    def smoothing(self) -> Operator:
        """D^-1/2 (W + I) D^-1/2, the operator of a GCN."""
        return operator(_normalised(self.undirected + sparse.eye_array(self.size)))

    @cached_property
    def laplacian(self) -> Operator:
        """2 L / lambda_max - I, for Chebyshev polynomials."""
        scaled = 2 * self.normalised_laplacian() / self.whole._lambda_max
        return operator(scaled - sparse.eye_array(self.size))

    def normalised_laplacian(self) -> sparse.sparray:
        """L = I - D^-1/2 W D^-1/2."""
        return sparse.eye_array(self.size) - _normalised(self.undirected)

    @cached_property
    def _heaviest(self) -> float:
        source, target = self.snapshot.edges()
        return float(self.snapshot.edata["weight"][source != target].numpy().max(initial=0)) or 1

    @cached_property
    def _lambda_max(self) -> float:
        return _largest_eigenvalue(self.normalised_laplacian())


@dataclass(frozen=True)
class GraphSequence:
    """The snapshot at each step of each window of a batch."""

    snapshots: dict[int, Graph]
    in_force: np.ndarray
    """Keys of `snapshots`, (batch, time)."""
    sensors: Tensor
    """Each node's position among the model's sensors."""

    @property
    def is_static(self) -> bool:
        """Whether one snapshot is in force throughout."""
        return bool((self.in_force == self.in_force.flat[0]).all())

    def at(self, steps: int | slice | np.ndarray) -> "GraphSequence":
        """The snapshots at some steps of the window."""
        return GraphSequence(self.snapshots, self.in_force[:, steps], self.sensors)

    def convolve(self, block: Callable[[Graph, Tensor], Tensor], x: Tensor) -> Tensor:
        """Run a block on (sensors, batch[, time], channels), once for each snapshot in force."""
        keys = self.in_force.ravel()
        if self.is_static:
            return block(self.snapshots[keys[0]], x)
        order = torch.from_numpy(keys.argsort(kind="stable")).to(x.device)
        distinct, counts = np.unique(keys, return_counts=True)
        groups = x.flatten(1, -2).index_select(1, order).split(counts.tolist(), dim=1)
        mixed = [block(self.snapshots[k], group) for k, group in zip(distinct, groups, strict=True)]
        return torch.cat(mixed, dim=1).index_select(1, order.argsort()).unflatten(1, x.shape[1:-1])


def operator(matrix: sparse.sparray) -> Operator:
    """The operator that computes `matrix @ x`."""
    entries = sparse.coo_array(matrix)
    entries.eliminate_zeros()
    target, source = (torch.from_numpy(ends).long() for ends in entries.coords)
    return Operator(source, target, torch.from_numpy(entries.data).float(), matrix.shape[0])


def without_loops(matrix: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))


def _normalised(symmetric: sparse.sparray) -> sparse.sparray:
    degree = symmetric.sum(axis=1)
    root = sparse.diags_array(np.where(degree > 0, degree, np.inf) ** -0.5)
    return root @ symmetric @ root


def _largest_eigenvalue(symmetric: sparse.sparray) -> float:
    size = symmetric.shape[0]
    if size <= 256:
        return float(np.linalg.eigvalsh(symmetric.toarray())[-1])
    from scipy.sparse.linalg import eigsh

    start = np.random.default_rng(0).random(size)
    return float(eigsh(symmetric, k=1, which="LA", v0=start, tol=1e-6)[0][0])
