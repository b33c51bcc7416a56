"""The graph that a model was trained on, and the snapshots that it uses on any data."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from stgnn.errors import StgnnError
from stgnn.graphs.graph import Graph, GraphSequence
from stgnn.graphs.recipe import GraphRecipe
from stgnn.graphs.timeline import GraphTimeline
from stgnn.network.network import SensorNetwork

CACHED_SNAPSHOTS = 1024
LIFETIME = ["installed", "retired"]


class GraphSpan:
    """The snapshots in force over a run of grid times."""

    def __init__(self, timeline: GraphTimeline, times: pd.DatetimeIndex) -> None:
        self.in_force = timeline.in_force(times)
        self._sensors = torch.arange(len(timeline.sensors))
        self._graph = lru_cache(CACHED_SNAPSHOTS)(lambda key: Graph(timeline.snapshot(key)))

    def sequence(self, rows: np.ndarray) -> GraphSequence:
        in_force = self.in_force[rows]
        snapshots = {key: self._graph(key) for key in np.unique(in_force).tolist()}
        return GraphSequence(snapshots, in_force, self._sensors)


@dataclass(frozen=True, eq=False)
class ModelGraph:
    """Data that brings its own edge list is forecast on that. Other data gets the model's."""

    sensors: pd.DataFrame
    """Indexed by the model's sensor ids, with their lifetimes if they have any."""
    edges: pd.DataFrame
    recipe: GraphRecipe = field(default_factory=GraphRecipe)

    @classmethod
    def fit(cls, network: SensorNetwork, stop: int) -> "ModelGraph":
        """Resolve the network's recipe on the readings before position `stop`."""
        ids, edges = network.sensors.index, network.edge_list(stop)
        edges = edges[edges["source"].isin(ids) & edges["target"].isin(ids)]
        recipe = network.recipe.changed(builder=network.builder)
        return cls(network.sensors.filter(LIFETIME), edges.reset_index(drop=True), recipe)

    def links(self, until: pd.Timestamp) -> Tensor:
        """(2, links): each pair of sensors that was linked at some time before `until`."""
        timeline = GraphTimeline(self.edges, self.sensors)
        seen = int(timeline.changes.searchsorted(until)) + 1
        pairs = np.zeros((2, 0), dtype=np.int64)
        for snapshot in range(seen):
            pairs = np.unique(np.c_[pairs, timeline.links(snapshot)[:2]], axis=1)
        return torch.from_numpy(pairs).contiguous()

    def over(self, network: SensorNetwork, start: int, stop: int) -> GraphSpan:
        """The snapshots for positions `start` to `stop` of a network."""
        times = network.grid.times(np.arange(start, stop))
        sensors = self.sensors
        if len((lifetimes := network.sensors.filter(LIFETIME)).columns):
            sensors = lifetimes.reindex(sensors.index)
        if self.recipe.rebuild_every:
            edges = network.rebuilt_edges(self.recipe, sensors.index, start, stop)
        elif self.recipe.builder == network.builder == "edges":
            edges = network.edge_list()
        else:
            edges = self.edges
            self._check_in_date(times[-1])
        return GraphSpan(GraphTimeline(edges, sensors), times)

    def _check_in_date(self, time: pd.Timestamp) -> None:
        ends = self.edges.get("valid_to")
        if ends is not None and len(ends) and (ends <= time).all():
            raise StgnnError(
                f"The model's edges all end by {ends.max()}, and this data goes on past that with "
                "none of its own. Ingest it with --edges, and give the network as DATA."
            )
