"""The graph that a model was trained on, and the snapshots that it uses on any data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from stgnn.errors import StgnnError
from stgnn.graphs.builders import coordinates
from stgnn.graphs.graph import Graph, GraphSequence
from stgnn.graphs.recipe import GraphRecipe
from stgnn.graphs.timeline import GraphTimeline
from stgnn.network.network import SensorNetwork

CACHED_SNAPSHOTS = 1024
LIFETIME = ["installed", "retired"]


class Snapshots:
    """The graphs of an edge list. Each is built when first used, so never for a model with none."""

    def __init__(self, edges: Callable[[], pd.DataFrame], sensors: pd.DataFrame) -> None:
        self.edges, self.sensors = edges, sensors
        self.graph = lru_cache(CACHED_SNAPSHOTS)(lambda key: Graph(self.timeline.snapshot(key)))

    @cached_property
    def timeline(self) -> GraphTimeline:
        return GraphTimeline(self.edges(), self.sensors)


@dataclass(frozen=True)
class GraphSpan:
    """The snapshots in force at some grid times."""

    snapshots: Snapshots
    times: pd.DatetimeIndex

    def sequence(self, rows: np.ndarray, cluster: Tensor | None = None) -> GraphSequence:
        in_force = self._in_force[rows]
        graphs = {key: self.snapshots.graph(key) for key in np.unique(in_force).tolist()}
        if cluster is None:
            return GraphSequence(graphs, in_force, torch.arange(len(self.snapshots.sensors)))
        graphs = {key: graph.derived(Graph.among, cluster) for key, graph in graphs.items()}
        return GraphSequence(graphs, in_force, cluster)

    @cached_property
    def _in_force(self) -> np.ndarray:
        return self.snapshots.timeline.in_force(self.times)


@dataclass(frozen=True, eq=False)
class ModelGraph:
    """Data that brings its own edge list is forecast on that. Other data gets the model's."""

    sensors: pd.DataFrame
    """Indexed by the model's sensor ids, with their lifetimes and coordinates if they have any."""
    edges: pd.DataFrame
    recipe: GraphRecipe = field(default_factory=GraphRecipe)
    _last_used: list[Snapshots] = field(default_factory=list, init=False, repr=False)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ModelGraph, (self.sensors, self.edges, self.recipe)

    @classmethod
    def fit(cls, network: SensorNetwork, stop: int) -> "ModelGraph":
        """Resolve the network's recipe on the readings before position `stop`."""
        ids, edges = network.sensors.index, network.edge_list(stop)
        edges = edges[edges["source"].isin(ids) & edges["target"].isin(ids)]
        recipe = network.recipe.changed(builder=network.builder)
        if recipe.rebuild_every:
            # Each use rebuilds them. It is enough to know which pairs were ever linked.
            edges = edges.drop_duplicates(["source", "target"])[["source", "target", "weight"]]
        sensors = network.sensors.filter(LIFETIME).join(coordinates(network.sensors))
        return cls(sensors, edges.reset_index(drop=True), recipe)

    def links(self, until: pd.Timestamp) -> Tensor:
        """(2, links): each pair of sensors that was linked at some time before `until`."""
        timeline = GraphTimeline(self.edges, self.sensors)
        seen = int(timeline.changes.searchsorted(until)) + 1
        count = len(self.sensors)
        snapshots = (timeline.links(snapshot) for snapshot in range(seen))
        pairs = np.unique(np.concatenate([it.source * count + it.target for it in snapshots]))
        return torch.from_numpy(np.stack(np.divmod(pairs, count)))

    def over(self, network: SensorNetwork, positions: np.ndarray) -> GraphSpan:
        """The snapshots for some positions of a network, which are in order."""
        times = network.grid.times(positions)
        sensors = self.sensors
        if len((lifetimes := network.sensors.filter(LIFETIME)).columns):
            sensors = sensors.drop(columns=LIFETIME, errors="ignore").join(lifetimes)
        if self.recipe.rebuild_every:
            start, stop = int(positions[0]), int(positions[-1]) + 1
            rebuilt = partial(network.rebuilt_edges, self.recipe, sensors.index, start, stop)
            return GraphSpan(Snapshots(rebuilt, sensors), times)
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
        return GraphSpan(self._snapshots(edges, sensors), times)

    def _snapshots(self, edges: pd.DataFrame, sensors: pd.DataFrame) -> Snapshots:
        """Building a graph's operators takes longer than a forecast, so the last are kept."""
        for last in self._last_used:
            if last.edges().equals(edges) and last.sensors.equals(sensors):
                return last
        held = edges.copy(deep=False)
        self._last_used[:] = [snapshots := Snapshots(lambda: held, sensors.copy(deep=False))]
        return snapshots
