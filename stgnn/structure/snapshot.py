"""The graph that the questions are asked of. It needs neither torch nor DGL."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from stgnn.graphs.timeline import GraphTimeline
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork

if TYPE_CHECKING:
    from stgnn.forecasting.fitted import FittedModel


class Snapshot:
    """A network's graph `at` a time, by default that of the newest reading.

    With a model, a correlation graph is the one of its training period, so that the readings
    that it is scored on have no say in how the scores are grouped.
    """

    def __init__(
        self, network: SensorNetwork, model: "FittedModel | None" = None, at: Time | None = None
    ) -> None:
        self.network, self.sensors, grid = network, network.sensors.index, network.grid
        self.time = grid.time(network.last_reading) if at is None else grid.parse(at)
        self._of_training = None
        if model is not None:
            model.task.check(network)
            self.sensors = model.task.ids.union(self.sensors)
            self._of_training = model.graph if network.builder == "correlation" else None

    @property
    def facts(self) -> dict[str, Any]:
        """The graph in brief, as JSON. Its `source` is a builder, or "model"."""
        return {
            "sensors": len(self.sensors),
            "links": len(self.links),
            "at": self.network.grid.shown([self.time])[0].isoformat(sep=" "),
            "source": "model" if self._of_training else self.network.builder,
        }

    def edge_list(self) -> pd.DataFrame:
        """The rows that all the snapshots are made from."""
        return self._of_training.edges if self._of_training else self.network.edge_list()

    @cached_property
    def timeline(self) -> GraphTimeline:
        if self._of_training:
            return GraphTimeline(self._of_training.edges, self._of_training.sensors)
        return timeline_around(self.network, int(self.network.grid.floor([self.time])[0]))

    @cached_property
    def number(self) -> int:
        """Its place in the timeline."""
        return int(self.timeline.in_force([self.time])[0])

    @cached_property
    def links(self) -> pd.DataFrame:
        """As an edge list, without self-loops."""
        links = self.timeline.links(self.number)
        return links.where(links.source != links.target).named(self.timeline.sensors)

    @cached_property
    def directed(self) -> sparse.csr_array:
        return as_matrix(self.links, self.sensors)

    @cached_property
    def undirected(self) -> sparse.csr_array:
        """For each pair, the heavier of its two directions."""
        return self.directed.maximum(self.directed.T)


def timeline_around(network: SensorNetwork, position: int) -> GraphTimeline:
    """One that is right at a position. Of a graph that is rebuilt, only that snapshot is made."""
    if not network.recipe.rebuild_every:
        return network.timeline
    edges = network.rebuilt_edges(network.recipe, network.sensors.index, position, position + 1)
    return GraphTimeline(edges, network.sensors)


def as_matrix(edges: pd.DataFrame, sensors: pd.Index) -> sparse.csr_array:
    """An edge list's weights among some sensors, from row to column."""
    ends = np.stack([sensors.get_indexer(edges[end]) for end in ("source", "target")])
    among = (ends >= 0).all(axis=0)
    weights = edges["weight"].to_numpy(np.float64)[among]
    return sparse.csr_array((weights, ends[:, among]), shape=(len(sensors),) * 2)


def degrees(weights: sparse.csr_array) -> np.ndarray:
    """The number of links in each row."""
    return np.diff(weights.indptr)
