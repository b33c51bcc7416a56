"""The graph in force at each time."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stgnn.graphs.builders import Links, coordinates, from_distances

if TYPE_CHECKING:
    from stgnn.graphs.backend import DGLGraph

ALWAYS, NEVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class GraphTimeline:
    """Snapshots of a graph, each made on demand from one edge list.

    `edges` has `source`, `target`, and `weight` or `distance`. A row holds from its `valid_from`
    up to but not including its `valid_to`; either may be blank or absent. Where rows for one
    link overlap, the one that began last holds, so a row of weight 0 closes a road for a while.
    `sensors` is indexed by id, and a sensor has links only between its `installed` and `retired`.
    """

    def __init__(self, edges: pd.DataFrame, sensors: pd.DataFrame) -> None:
        self.sensors = sensors.index
        self._places = coordinates(sensors)
        self._from_distances = "weight" not in edges
        source = self.sensors.get_indexer(edges["source"])
        target = self.sensors.get_indexer(edges["target"])
        value = edges["distance" if self._from_distances else "weight"].to_numpy(np.float64)
        start, end = _ticks(edges, "valid_from", ALWAYS), _ticks(edges, "valid_to", NEVER)
        order = np.lexsort((-end, start, source, target))
        order = order[(source[order] >= 0) & (target[order] >= 0)]
        self._rows = Links(source, target, value).where(order)
        ends = np.stack([self._rows.source, self._rows.target])
        installed = _ticks(sensors, "installed", ALWAYS)[ends].max(axis=0)
        retired = _ticks(sensors, "retired", NEVER)[ends].min(axis=0)
        self._start, self._end = (
            np.maximum(start[order], installed),
            np.minimum(end[order], retired),
        )
        # With these, a snapshot looks only at rows that have begun and may not have ended.
        self._by_start = self._start.argsort(kind="stable")
        self._starts = self._start[self._by_start]
        self._reach = np.maximum.accumulate(self._end[self._by_start])
        self._changes = np.setdiff1d(np.r_[self._start, self._end], [ALWAYS, NEVER])

    def __len__(self) -> int:
        """The number of snapshots, counting those before the first change and after the last."""
        return len(self._changes) + 1

    @property
    def changes(self) -> pd.DatetimeIndex:
        """The times at which one snapshot gives way to the next."""
        return pd.DatetimeIndex(self._changes.astype("datetime64[us]"))

    def in_force(self, times: ArrayLike) -> np.ndarray:
        """The number of the snapshot at each time."""
        return np.searchsorted(self._changes, pd.DatetimeIndex(times).as_unit("us").asi8, "right")

    def links(self, snapshot: int) -> Links:
        """A snapshot's links, sorted by target and then source. This does not import DGL."""
        rows = self._rows_in_force(snapshot)
        return from_distances(rows) if self._from_distances else rows.where(rows.weight > 0)

    def snapshot(self, snapshot: int) -> "DGLGraph":
        """A snapshot as a DGL graph, with `edata["weight"]`. Node i is `sensors[i]`.

        It also has `edata["distance"]` and the coordinates in `ndata`, where those were given.
        """
        import torch

        from stgnn.graphs.backend import dgl

        links = self.links(snapshot)
        source, target, weight = map(torch.from_numpy, links)
        graph = dgl.graph((source, target), num_nodes=len(self.sensors))
        graph.edata["weight"] = weight.float()
        if self._from_distances:
            rows = self._rows_in_force(snapshot)
            kept = self._pairs(rows).searchsorted(self._pairs(links))
            graph.edata["distance"] = torch.from_numpy(rows.weight[kept])
        for name, column in self._places.items():
            graph.ndata[name] = torch.tensor(column.to_numpy())
        return graph

    def _rows_in_force(self, snapshot: int) -> Links:
        tick = self._changes[snapshot - 1] if snapshot else ALWAYS
        first, stop = (ticks.searchsorted(tick, "right") for ticks in (self._reach, self._starts))
        begun = self._by_start[first:stop]
        rows = self._rows.where(np.sort(begun[tick < self._end[begun]]))
        return rows.where(np.diff(self._pairs(rows), append=-1) != 0)

    def _pairs(self, links: Links) -> np.ndarray:
        return links.target * len(self.sensors) + links.source


def _ticks(table: pd.DataFrame, column: str, blank: int) -> np.ndarray:
    if column not in table:
        return np.full(len(table), blank)
    times = pd.DatetimeIndex(table[column]).as_unit("us")
    return np.where(times.isna(), blank, times.asi8)
