"""The graph that a model was trained on, and the snapshots that it uses on any data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial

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
    """The snapshots in force over a run of grid times. A model with no graph never builds them."""

    def __init__(self, timeline: Callable[[], GraphTimeline], times: pd.DatetimeIndex) -> None:
        self._timeline = timeline = cache(timeline)
        self._in_force = cache(lambda: timeline().in_force(times))
        self._graph = lru_cache(CACHED_SNAPSHOTS)(lambda key: Graph(timeline().snapshot(key)))

    def sequence(self, rows: np.ndarray) -> GraphSequence:
        in_force = self._in_force()[rows]
        snapshots = {key: self._graph(key) for key in np.unique(in_force).tolist()}
        return GraphSequence(snapshots, in_force, torch.arange(len(self._timeline().sensors)))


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
        if recipe.rebuild_every:
            # Each use rebuilds them. It is enough to know which pairs were ever linked.
            edges = edges.drop_duplicates(["source", "target"])[["source", "target", "weight"]]
        return cls(network.sensors.filter(LIFETIME), edges.reset_index(drop=True), recipe)

    def links(self, until: pd.Timestamp) -> Tensor:
        """(2, links): each pair of sensors that was linked at some time before `until`."""
        timeline = GraphTimeline(self.edges, self.sensors)
        seen = int(timeline.changes.searchsorted(until)) + 1
        count = len(self.sensors)
        snapshots = (timeline.links(snapshot) for snapshot in range(seen))
        pairs = np.unique(np.concatenate([it.source * count + it.target for it in snapshots]))
        return torch.from_numpy(np.stack(np.divmod(pairs, count)))

    def over(self, network: SensorNetwork, start: int, stop: int) -> GraphSpan:
        """The snapshots for positions `start` to `stop` of a network."""
        times = network.grid.times(np.arange(start, stop))
        sensors = self.sensors
        if len((lifetimes := network.sensors.filter(LIFETIME)).columns):
            sensors = lifetimes.reindex(sensors.index)
        if self.recipe.rebuild_every:
            rebuilt = partial(network.rebuilt_edges, self.recipe, sensors.index, start, stop)
            return GraphSpan(lambda: GraphTimeline(rebuilt(), sensors), times)
        edges = (
            network.edge_list() if self.recipe.builder == network.builder == "edges" else self.edges
        )
        ends = edges.get("valid_to")
        if ends is not None and len(ends) and (ends <= times[-1]).all():
            raise StgnnError(
                f"The edges all end by {network.grid.shown([ends.max()])[0]}, and the readings go "
                "on past that. Ingest them with --edges that cover them, or leave the last "
                "valid_to blank."
            )
        return GraphSpan(lambda: GraphTimeline(edges, sensors), times)
