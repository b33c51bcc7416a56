"""Windows to learn from, within a bound on memory however large the network is."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from stgnn.features.graph import ModelGraph
from stgnn.features.pipeline import Features
from stgnn.features.windows import Windows
from stgnn.graphs.graph import Graph
from stgnn.graphs.partitions import regions
from stgnn.models.neural import MOST_SENSORS_AT_ONCE, REGION, REGIONS_IN_A_CLUSTER
from stgnn.network.network import SensorNetwork

MOST_BYTES = 1_000_000_000


class Pool(NamedTuple):
    windows: Windows
    issues: np.ndarray


class Supply:
    """It holds the inputs for all issue times where they fit, and else for a random part."""

    def __init__(
        self, network: SensorNetwork, graph: ModelGraph, links: Tensor, drift: np.ndarray
    ) -> None:
        self.network, self.graph, self.links, self.drift = network, graph, links, drift
        self._held: tuple[Hashable, Windows] | None = None

    def capacity(self, features: Features) -> int | None:
        """How many issue times a pool holds. None where it holds them all."""
        rows = MOST_BYTES // features.bytes_per_step
        # A run of issue times needs half as many rows again, for its first window and last horizon.
        return None if rows >= self.network.steps else max(1, 2 * rows // 3)

    def pool(self, features: Features, issues: np.ndarray, number: int) -> Pool:
        """Inputs for `issues`, or for random runs of them: other runs for each `number`."""
        task = features.task
        if (capacity := self.capacity(features)) is None:
            held = np.arange(self.network.steps - task.horizon)
        else:
            length = min(capacity, 2 * (task.window + task.horizon))
            runs, counts = np.unique(issues // length, return_counts=True)
            chosen = np.random.default_rng(number).choice(
                runs, min(len(runs), capacity // length), replace=False, p=counts / counts.sum()
            )
            held = issues = np.unique(issues[np.isin(issues // length, chosen)])
        key = features.key, held.tobytes()
        if self._held is None or self._held[0] != key:
            self._held = None
            self._held = key, features.windows(self.network, self.graph, held)
        return Pool(self._held[1], issues)

    def release(self) -> None:
        """Free a large pool. A small one is quicker kept than made again."""
        if self._held and self._held[1].ahead.nbytes > MOST_BYTES / 4:
            self._held = None

    @cached_property
    def linked(self) -> Graph:
        """The links seen in training, all of one weight."""
        return Graph.unweighted(self.links, len(self.graph.sensors))

    @cached_property
    def clusters(self) -> list[Tensor | None]:
        """Groups of sensors with few links between them (Cluster-GCN). None stands for all."""
        count = len(self.graph.sensors)
        if count <= MOST_SENSORS_AT_ONCE:
            return [None]
        region = regions(self.linked, REGION)
        parts = -(-count // (REGION * REGIONS_IN_A_CLUSTER))
        # METIS gives neighbouring regions near numbers.
        cluster = region * parts // (int(region.max()) + 1)
        return [(cluster == number).nonzero()[:, 0] for number in cluster.unique()]
