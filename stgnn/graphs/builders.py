"""Links from coordinates, distances or readings. None holds a sensor-by-sensor matrix."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError

EARTH_RADIUS_KM = 6371.0088
SMALLEST_WEIGHT = 0.1
MOST_GAUSSIAN_NEIGHBOURS = 64
MOST_LINKS = 20_000_000
CORRELATION_BLOCK_CELLS = 4_000_000


class Links(NamedTuple):
    """Weighted, directed links between sensors, which are given by position."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    def where(self, keep: np.ndarray) -> "Links":
        return Links(self.source[keep], self.target[keep], self.weight[keep])

    def named(self, sensors: pd.Index) -> pd.DataFrame:
        """As an edge list on sensor ids."""
        return pd.DataFrame(
            {"source": sensors[self.source], "target": sensors[self.target], "weight": self.weight}
        )


NO_LINKS = Links(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def coordinate_columns(names: Container[str]) -> list[str]:
    """The pair among a sensor table's columns that says where the sensors are, if there is one."""
    pairs = ["latitude", "longitude"], ["x", "y"]
    return next((pair for pair in pairs if all(name in names for name in pair)), [])


def coordinates(sensors: pd.DataFrame) -> pd.DataFrame:
    """Those columns as finite numbers or blanks. There are none if they place no sensor."""
    given = sensors[coordinate_columns(sensors)].apply(pd.to_numeric, errors="coerce")
    numbers = given.astype(np.float64).replace([np.inf, -np.inf], np.nan)
    return numbers if numbers.notna().all(axis=1).any() else numbers[[]]


class Places:
    """Where the sensors are. One with no coordinates gets no links."""

    def __init__(self, coordinates: np.ndarray, *, geographic: bool) -> None:
        from scipy.spatial import KDTree

        self.geographic = geographic
        self.located = np.flatnonzero(np.isfinite(coordinates).all(axis=1))
        points = coordinates[self.located].astype(np.float64)
        if geographic:
            # Chords through the globe sort as great circles do, so a plain tree serves.
            latitude, longitude = np.radians(points).T
            ring = np.cos(latitude)
            points = EARTH_RADIUS_KM * np.column_stack(
                [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
            )
        self.points = points
        self.tree = KDTree(points)

    def closest(self, count: int) -> Links:
        """Links into each sensor from its closest others, with distances as weights."""
        count = min(count, len(self.points) - 1)
        if count < 1:
            return NO_LINKS
        chords, found = self.tree.query(self.points, k=count + 1)
        rows = np.arange(len(found))
        others = found != rows[:, None]
        # Among many sensors at one spot, a sensor need not be in its own answer.
        others[others.all(axis=1), -1] = False
        distance = chords[others]
        if self.geographic:
            distance = 2 * EARTH_RADIUS_KM * np.arcsin((distance / 2 / EARTH_RADIUS_KM).clip(0, 1))
        return Links(self.located[found[others]], self.located[rows.repeat(count)], distance)


def nearest(places: Places, neighbours: int) -> Links:
    """The nearest sensors, weighted by a Gaussian as wide as the mean link is long."""
    links = places.closest(neighbours)
    width = links.weight.mean() if len(links.weight) else 0.0
    # The floor keeps a remote sensor linked.
    return links._replace(weight=_bell(links.weight, width).clip(1e-6))


def gaussian(places: Places) -> Links:
    """The kernel of `from_distances`, on each sensor's distance to the sensors around it."""
    return from_distances(places.closest(MOST_GAUSSIAN_NEIGHBOURS))


def within(places: Places, radius: float) -> Links:
    """Links of weight 1, both ways, between all sensors at most `radius` apart."""
    if places.geographic:
        radius = 2 * EARTH_RADIUS_KM * np.sin(min(radius / 2 / EARTH_RADIUS_KM, np.pi / 2))
    if (count := places.tree.count_neighbors(places.tree, radius)) > MOST_LINKS:
        raise StgnnError(
            f"That radius gives {count:,} links, and the limit is {MOST_LINKS:,}. Lower --radius."
        )
    one, other = places.located[places.tree.query_pairs(radius, output_type="ndarray")].T
    return Links(np.r_[one, other], np.r_[other, one], np.ones(2 * len(one)))


def from_distances(distances: Links) -> Links:
    """Weights exp(-(d / s)^2), without those under 0.1. The unit of d does not matter.

    s is the standard deviation of the distances, as in DCRNN. Where the list has only next-door
    links of similar length, that would cut them all, so s is never below the distance that 95%
    of sensors have a neighbour within.
    """
    distances = distances.where(np.isfinite(distances.weight))
    apart = distances.where(distances.source != distances.target)
    if not len(apart.weight):
        return distances._replace(weight=np.ones(len(distances.weight)))
    shortest = pd.Series(apart.weight).groupby(apart.target).min()
    weight = _bell(distances.weight, max(distances.weight.std(), shortest.quantile(0.95)))
    return distances._replace(weight=weight).where(weight >= SMALLEST_WEIGHT)


def correlated(readings: np.ndarray, neighbours: int) -> Links:
    """Links into each sensor from those whose readings, (time, sensor), correlate best with it.

    A missing reading counts as the sensor's mean. Only positive correlations make links.
    """
    sensors = readings.shape[1]
    count = min(neighbours, sensors - 1)
    if count < 1:
        return NO_LINKS
    unit = np.empty(readings.shape, np.float32)
    for start in range(0, sensors, width := max(1, CORRELATION_BLOCK_CELLS // max(1, len(unit)))):
        unit[:, start : start + width] = _standardised(readings[:, start : start + width])
    parts = []
    block = max(1, CORRELATION_BLOCK_CELLS // sensors)
    for start in range(0, sensors, block):
        targets = np.arange(start, min(start + block, sensors))
        correlation = unit[:, start : start + block].T @ unit
        correlation[targets - start, targets] = -np.inf
        best = np.argpartition(-correlation, count - 1, axis=1)[:, :count]
        weight = np.take_along_axis(correlation, best, axis=1).astype(np.float64)
        parts.append((best.ravel(), targets.repeat(count), weight.ravel()))
    links = Links(*map(np.concatenate, zip(*parts, strict=True)))
    return links.where(links.weight > 0)


def _standardised(readings: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and length 1, whose products are correlations. A constant one is all 0."""
    observed = np.isfinite(readings)
    mean = np.nansum(readings, axis=0) / observed.sum(axis=0).clip(1)
    centred = np.where(observed, readings - mean, 0.0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-9 * np.abs(mean), length, np.inf)


def _bell(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.square(distance / width)) if width > 0 else np.ones_like(distance)
