"""A network, with all that the views work out about it, each thing once."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stgnn.graphs.timeline import GraphTimeline
from stgnn.ingest.health import health_report
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.reports.atlas import Atlas
from stgnn.reports.maps import Maps
from stgnn.reports.text import GRAPH_SOURCES
from stgnn.structure.snapshot import timeline_around

PERIODS = 240


@dataclass(frozen=True)
class Gaps:
    """The share of a variable's readings that are missing, in periods of equal length."""

    starts: np.ndarray
    steps: np.ndarray
    missing: np.ndarray
    """(period, sensor)."""


class Survey:
    """What can be said of a network without a model."""

    def __init__(self, network: SensorNetwork, tiles: str | None = None) -> None:
        self.network, self.grid, self.tiles = network, network.grid, tiles
        self.gaps = lru_cache(None)(self._gaps)

    @property
    def targets(self) -> list[str]:
        return self.network.variables("target")

    @property
    def sensors(self) -> pd.Index:
        return self.network.sensors.index

    @cached_property
    def newest_issue(self) -> tuple[int, str]:
        """The position of the newest reading, or an earlier one and why it had to be."""
        return self.network.last_reading, ""

    @cached_property
    def maps(self) -> Maps:
        table = self.network.sensors.reindex(self.sensors)
        return Maps(Atlas.of(table, lambda: self.links(self.network.last_reading)), self.tiles)

    @cached_property
    def health(self) -> dict[str, Any]:
        return health_report(self.network)

    @property
    def graph_source(self) -> str:
        return GRAPH_SOURCES[self.network.builder]

    @cached_property
    def timeline(self) -> GraphTimeline:
        return self.network.timeline

    def links(self, position: int) -> pd.DataFrame:
        """The network's graph at a position, as an edge list."""
        rebuilt = self.network.recipe.rebuild_every
        timeline = timeline_around(self.network, position) if rebuilt else self.timeline
        snapshot = int(timeline.in_force(self.grid.times(position))[0])
        return timeline.links(snapshot).named(timeline.sensors)

    def position(self, time: Time) -> int:
        return int(self.grid.floor([self.grid.parse(time)])[0])

    def clock(self, positions: Any) -> pd.DatetimeIndex:
        """What a local clock reads at each position."""
        return self.grid.wall_clock(self.grid.times(positions))

    def when(self, position: int) -> str:
        """A position's local time, for people."""
        time, step = self.clock(position)[0], self.grid.duration
        hours = "" if step.days else ", %H:%M" if step.seconds % 60 == 0 else ", %H:%M:%S"
        return time.strftime(f"%a {time.day} %b %Y{hours}")

    @property
    def time_title(self) -> str:
        return f"Local time ({self.grid.timezone})" if self.grid.timezone else "Local time"

    def quantity(self, variable: str) -> str:
        """A variable's name, with its unit if the data gave one."""
        units = self.network.dataset[variable].attrs.get("units")
        return f"{variable} ({units})" if units else variable

    def _gaps(self, variable: str) -> Gaps:
        stop, count = self.network.last_reading + 1, len(self.network.sensors)
        length = -(-stop // PERIODS)
        starts = np.arange(0, stop, length)
        missing = np.zeros((len(starts), count))
        for row, start in zip(missing, starts.tolist(), strict=True):
            for part in self.network.parts(start, min(start + length, stop)):
                readings = self.network.readings([variable], part.start, part.stop)
                row += np.isnan(readings[..., 0]).sum(axis=0)
        steps = np.diff(starts, append=stop)
        return Gaps(starts, steps, missing / steps[:, None])
