"""Generate a road-like network of any size, with speeds every 5 minutes.

    python benchmarks/roads.py --sensors 10000 --days 91 --out roads

The same seed gives the same network. It is made and stored a few days at a time, so memory does
not grow with the span. The speeds are invented: they are for timing, and not for judging accuracy.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

import stgnn

START = "2024-01-01"
STEPS_A_DAY = 288
SENSORS_A_JUNCTION = 20
KM_BETWEEN_JUNCTIONS = 5.0
KM_A_DEGREE = 111.2
PART_CELLS = 4_000_000


def carriageways(junctions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(from, to) junctions of roads that join all junctions and never cross, in both directions."""
    triangles = Delaunay(junctions).simplices
    sides = np.vstack([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    sides = np.unique(np.sort(sides), axis=0)
    length = np.linalg.norm(junctions[sides[:, 0]] - junctions[sides[:, 1]], axis=1)
    tree = minimum_spanning_tree(sparse.coo_matrix((length, sides.T), (len(junctions),) * 2))
    short = (length < 1.5 * KM_BETWEEN_JUNCTIONS) & (random.random(len(sides)) < 0.35)
    roads = np.vstack([np.column_stack(tree.nonzero()), sides[short]])
    return np.unique(np.vstack([roads, roads[:, ::-1]]), axis=0)


def lay_out(count: int, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each sensor's `road` and `x` and `y` in km, and the links that traffic follows."""
    crossings = max(3, count // SENSORS_A_JUNCTION)
    junctions = random.normal(0, 0.3 * KM_BETWEEN_JUNCTIONS * crossings**0.5, (crossings, 2))
    begin, end = carriageways(junctions, random)[:count].T
    course = junctions[end] - junctions[begin]
    length = np.linalg.norm(course, axis=1)
    on_road = 1 + random.multinomial(count - len(begin), length**0.5 / (length**0.5).sum())
    road = np.arange(len(begin)).repeat(on_road)
    first = on_road.cumsum() - on_road
    along = (np.arange(count) - first[road] + random.uniform(0.2, 0.8, count)) / on_road[road]
    kerb = 0.03 * course[:, ::-1] * [1, -1] / length[:, None]
    places = junctions[begin[road]] + along[:, None] * course[road] + kerb[road]

    arriving = pd.DataFrame({"junction": end, "behind": begin, "source": first + on_road - 1})
    leaving = pd.DataFrame({"junction": begin, "ahead": end, "target": first})
    turns = arriving.merge(leaving)
    dead_end = turns.groupby("source")["target"].transform("size") == 1
    turns = turns[(turns["behind"] != turns["ahead"]) | dead_end]
    inner = np.flatnonzero(road[:-1] == road[1:])
    source, target = np.r_[inner, turns["source"]], np.r_[inner + 1, turns["target"]]
    km = along * length[road]
    distance = km[target] - km[source] + (road[source] != road[target]) * length[road[source]]
    sensors = pd.DataFrame({"road": road, "x": places[:, 0], "y": places[:, 1]})
    return sensors, pd.DataFrame({"source": source, "target": target, "distance": distance})


class Traffic:
    """Speeds that drop in rush hours and in jams. A jam begins at random and spreads upstream."""

    def __init__(
        self, sensors: pd.DataFrame, links: pd.DataFrame, random: np.random.Generator
    ) -> None:
        count, road = len(sensors), sensors["road"].to_numpy()
        self.random, self.road = random, road
        share = 1 / links.groupby("source")["target"].transform("size")
        self.ahead = sparse.csr_array((share, (links["source"], links["target"])), (count, count))
        self.free_flow = random.choice([60.0, 90.0, 110.0], count)[road] + random.normal(
            0, 3, count
        )
        self.morning, self.evening = random.beta(1, 2.5, (2, count))[:, road]
        self.early = random.normal(0, 0.4, count)[road]
        self.blocked, self.jam, self.outage = np.zeros((3, count))

    def day(self, weekday: int) -> np.ndarray:
        """The next day's speeds in km/h, as (time, sensor)."""
        demand = self._demand(weekday)
        blocks = self._events(0.0003 + 0.01 * demand)
        speed = np.empty_like(demand)
        for step in range(STEPS_A_DAY):
            self.blocked = np.maximum(self.blocked - 1, blocks[step] * 9)
            cause = np.maximum(self.blocked > 0, 0.95 * (self.ahead @ self.jam))
            self.jam += np.where(cause > self.jam, 0.6, 0.25) * (cause - self.jam)
            speed[step] = 1 - 0.8 * self.jam
        speed *= self.free_flow * (1 - 0.5 * demand)
        speed += 2 * self.random.standard_normal(speed.shape, np.float32)
        return self._with_outages(speed.clip(3).round(1))

    def _demand(self, weekday: int) -> np.ndarray:
        """From 0 on an empty road to 1."""
        hour = np.arange(STEPS_A_DAY)[:, None] * 24 / STEPS_A_DAY + self.early

        def peak(at: float, hours: float) -> np.ndarray:
            # Without the bound, the tails are denormal numbers, which are slow.
            return np.exp(-np.square((hour - at) / hours, dtype=np.float32).clip(max=20))

        if weekday < 5:
            usual = self.morning * peak(8, 1.2) + self.evening * peak(17.5 - (weekday == 4), 1.7)
        else:
            usual = 0.3 * (self.morning + self.evening) * peak(14, 3)
        return (usual * self.random.lognormal(0, 0.2, len(self.road))[self.road]).clip(0, 1)

    def _events(self, chance: np.ndarray) -> np.ndarray:
        return self.random.random(chance.shape, np.float32) < chance

    def _with_outages(self, speed: np.ndarray) -> np.ndarray:
        """One sensor in a hundred fails each day, usually for some hours."""
        count = speed.shape[1]
        fails = self._events(np.full(count, 0.01)) & (self.outage <= 0)
        start = np.where(fails, self.random.integers(0, STEPS_A_DAY, count), 0)
        stop = np.where(fails, start + self.random.lognormal(4, 1.2, count), self.outage)
        step = np.arange(STEPS_A_DAY)[:, None]
        speed[(start <= step) & (step < stop)] = np.nan
        self.outage = stop - STEPS_A_DAY
        return speed


class Roads:
    """The `sensors` and `edges` tables of a generated network, and its `readings`."""

    def __init__(self, count: int, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        places, links = lay_out(count, random)
        self._traffic = Traffic(places, links, random)
        self.ids = pd.Index([f"S{number:05}" for number in range(count)])
        self.sensors = pd.DataFrame(
            {
                "sensor_id": self.ids,
                "latitude": 45 + places["y"] / KM_A_DEGREE,
                "longitude": 5 + places["x"] / KM_A_DEGREE / np.cos(np.radians(45)),
            }
        )
        self.edges = links.assign(
            source=self.ids[links["source"]], target=self.ids[links["target"]]
        )

    def readings(self, days: int) -> Iterator[xr.Dataset]:
        """In parts of whole days."""
        dates = pd.date_range(START, periods=days)
        size = max(1, PART_CELLS // (STEPS_A_DAY * len(self.ids)))
        for first in range(0, days, size):
            part = dates[first : first + size]
            speed = np.vstack([self._traffic.day(date.weekday()) for date in part])
            times = pd.date_range(part[0], periods=len(speed), freq="5min")
            variable = (("time", "sensor"), speed, {"units": "km/h"})
            yield xr.Dataset({"speed": variable}, {"time": times, "sensor": self.ids})

    def store(self, folder: Path, days: int) -> None:
        parts = self.readings(days)
        stgnn.save(stgnn.read(next(parts), sensors=self.sensors, edges=self.edges), folder)
        for part in parts:
            stgnn.append(folder, part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=91)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    Roads(options.sensors, options.seed).store(options.out, options.days)


if __name__ == "__main__":
    main()
