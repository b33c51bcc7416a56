"""A network and perhaps a model, with all that the views work out about them, each thing once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.split import issues_for
from stgnn.forecasting.backtest import score
from stgnn.forecasting.explanation import Explainer
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.intervals import DEFAULT_QUANTILES
from stgnn.forecasting.issuing import forecast
from stgnn.forecasting.scores import Backtest
from stgnn.graphs.timeline import GraphTimeline
from stgnn.ingest.health import health_report
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.reports.atlas import Atlas
from stgnn.reports.maps import Maps

MOST_SCORED_READINGS, MOST_SCORED_FORECASTS = 4_200_000, 12_000_000
STRIDES = (1, 2, 3, 5, 7, 11, 13, 17, 23, 31, 47, 71, 101, 151, 251, 503, 1009)
"""Primes, since a stride that divides the day would score the same few hours again and again."""
PERIODS = 240
REMEMBERED = 8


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

    def links(self, position: int) -> pd.DataFrame:
        """The network's graph at a position, as an edge list."""
        network = self.network
        if network.recipe.rebuild_every:
            ids = network.sensors.index
            edges = network.rebuilt_edges(network.recipe, ids, position, position + 1)
            timeline = GraphTimeline(edges, network.sensors)
        else:
            timeline = network.timeline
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


class Study(Survey):
    """What can be said of a model on a network."""

    def __init__(
        self, network: SensorNetwork, model: FittedModel, tiles: str | None = None
    ) -> None:
        model.task.check(network)
        super().__init__(network, tiles)
        self.model, self.horizon = model, model.task.horizon
        self.forecast = lru_cache(REMEMBERED)(self._forecast)
        self.explainer: Callable[[int], Explainer] = lru_cache(2)(self._explainer)
        self.effects = lru_cache(REMEMBERED)(self._effects)

    @property
    def targets(self) -> list[str]:
        return list(self.model.task.targets)

    @cached_property
    def sensors(self) -> pd.Index:
        return pd.Index(self.model.task.sensors, dtype="str").union(self.network.sensors.index)

    @cached_property
    def first_unseen(self) -> int:
        """The first position whose readings the model has not learned from."""
        return int(self.grid.floor([self.model.experience.until])[0]) + 1

    @cached_property
    def newest_issue(self) -> tuple[int, str]:
        """Where known-ahead values end with the readings, it is a horizon earlier."""
        newest = self.network.last_reading
        try:
            self.forecast(newest)
        except StgnnError as error:
            if not self.model.task.known or newest < self.horizon:
                raise
            self.forecast(newest - self.horizon)
            return newest - self.horizon, f"This forecast is not from the newest reading. {error}"
        return newest, ""

    @cached_property
    def unseen_issues(self) -> range:
        return issues_for(max(0, self.first_unseen), self.network.last_reading + 1, self.horizon)

    @cached_property
    def scored_issues(self) -> range:
        """All of `unseen_issues`, or on a large network some of the newest."""
        series = len(self.sensors) * len(self.targets)
        newest = self.unseen_issues[-max(1, MOST_SCORED_READINGS // series) :]
        needed = len(newest) * series * self.horizon / MOST_SCORED_FORECASTS
        return newest[:: next((it for it in STRIDES if it >= needed), STRIDES[-1])]

    @cached_property
    def scores(self) -> Backtest | None:
        """On readings that the model has not learned from, or else those that it kept."""
        if self.scored_issues:
            return score(self.model, self.network, self.scored_issues)
        return self.model.held_out

    def _forecast(self, position: int) -> pd.DataFrame:
        return forecast(self.model, self.network, self.grid.label(position), DEFAULT_QUANTILES)

    def _explainer(self, position: int) -> Explainer:
        return Explainer(self.model, self.network, position)

    def _effects(self, position: int, sensor: str) -> pd.DataFrame:
        return self.explainer(position).effects(sensor)


@dataclass(frozen=True)
class Focus:
    """The forecast that the user is looking at."""

    variable: str
    position: int
    sensor: str
    step: int = 1
