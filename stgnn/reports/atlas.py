"""Where to draw each sensor: at its coordinates, or where its links put it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph, csr_array

PIVOTS = 48
MOST_REFINED = 600
"""Sensors in a component whose layout is refined, at a cost that grows with their square."""
GAP = 1.5
"""Between components, in links."""
FAN = 0.08


@dataclass(frozen=True)
class Atlas:
    sensors: pd.Index
    points: np.ndarray
    """(sensor, 2): longitude and latitude, or x and y."""
    kind: Literal["globe", "plane", "graph"]
    note: str = ""

    @classmethod
    def of(cls, sensors: pd.DataFrame, edge_list: Callable[[], pd.DataFrame]) -> "Atlas":
        """From a sensor table, or from an edge list if no sensor has coordinates."""
        ids = sensors.index
        for columns in (["longitude", "latitude"], ["x", "y"]):
            points = sensors.reindex(columns=columns).to_numpy(np.float64, copy=True)
            if (located := np.isfinite(points).all(axis=1)).any():
                points[~located] = _rows_below(points[located], int((~located).sum()))
                note = "" if located.all() else "Those without coordinates are in a row below."
                return cls(ids, _fanned_out(points), "plane" if "x" in columns else "globe", note)
        edges = edge_list()
        ends = np.stack([ids.get_indexer(edges[end]) for end in ("source", "target")])
        source, target = ends[:, (ends >= 0).all(axis=0)]
        links = coo_array((np.ones(len(source)), (source, target)), shape=(len(ids),) * 2)
        note = "With no coordinates, links place the sensors."
        return cls(ids, graph_layout(links.tocsr()), "graph", note)


def graph_layout(links: csr_array) -> np.ndarray:
    """Points about as far apart as the hops between them, with the components side by side."""
    count, labels = csgraph.connected_components(links, directed=False)
    components = sorted((np.flatnonzero(labels == n) for n in range(count)), key=len, reverse=True)
    shapes = [_shape(links[members][:, members]) for members in components]
    sizes = np.array([shape.max(axis=0) + GAP for shape in shapes])
    width = max(sizes[:, 0].max(), math.sqrt(1.5 * sizes.prod(axis=1).sum()))
    points, left, top, tallest = np.zeros((len(labels), 2)), 0.0, 0.0, 0.0
    for members, shape, size in zip(components, shapes, sizes, strict=True):
        if left + size[0] > width:
            left, top, tallest = 0.0, top + tallest, 0.0
        points[members] = (shape + np.array([left, top])) * [1, -1]
        left, tallest = left + size[0], max(tallest, size[1])
    return points


def _shape(links: csr_array) -> np.ndarray:
    """One component, by multidimensional scaling of the hops to a few pivots."""
    count = links.shape[0]
    if count < 3:
        return np.eye(2)[:count] * [1, 0]
    random = np.random.default_rng(0)
    refined = count <= MOST_REFINED
    pivots = np.arange(count) if refined else random.choice(count, PIVOTS, replace=False)
    hops = csgraph.shortest_path(links, directed=False, unweighted=True, indices=pivots).T
    centred = hops**2 - np.mean(hops**2, axis=0)
    directions, strengths, _ = np.linalg.svd(centred - centred.mean(axis=1, keepdims=True), False)
    points = directions[:, :2] * np.sqrt(strengths[:2])
    points *= hops.max() / np.ptp(points[:, 0])
    # Sensors with the same neighbours would otherwise hide each other.
    points += random.normal(0, 0.15, points.shape)
    if refined:
        from sklearn.manifold import smacof

        points, _ = smacof(hops, init=points, n_init=1, max_iter=100, normalized_stress=False)
    return points - points.min(axis=0)


def _fanned_out(points: np.ndarray) -> np.ndarray:
    """Sensors at one spot, such as two lanes, would hide each other, so they stand in a ring."""
    spots = pd.DataFrame(points).groupby([0, 1])
    place, count = spots.cumcount().to_numpy(), spots[0].transform("size").to_numpy()
    radius = FAN * (np.ptp(points, axis=0).max() or 1e-3) * np.sqrt((count - 1) / len(points))
    angle = 2 * np.pi * place / count
    return points + radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def _rows_below(located: np.ndarray, count: int) -> np.ndarray:
    per_row = max(12, math.isqrt(4 * count))
    spacing = (np.ptp(located, axis=0).max() or 0.01) / per_row
    row, column = np.divmod(np.arange(count), per_row)
    return located.min(axis=0) + spacing * np.column_stack([column, -1.5 - row])
