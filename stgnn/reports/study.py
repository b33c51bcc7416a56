"""A model on a network, with all that the views work out about them, each thing once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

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
from stgnn.network.network import SensorNetwork
from stgnn.reports.survey import Survey
from stgnn.reports.text import GRAPH_SOURCES

MOST_SCORED_READINGS, MOST_SCORED_FORECASTS = 4_200_000, 12_000_000
STRIDES = (1, 2, 3, 5, 7, 11, 13, 17, 23, 31, 47, 71, 101, 151, 251, 503, 1009)
"""Primes, since a stride that divides the day would score the same few hours again and again."""
REMEMBERED = 8


class Study(Survey):
    """What can be said of a model on a network."""

    def __init__(
        self, network: SensorNetwork, model: FittedModel, tiles: str | None = None
    ) -> None:
        model.task.check(network)
        super().__init__(network, tiles)
        self.model, self.horizon = model, model.task.horizon
        self.first_unseen = model.first_unseen(self.grid)
        self.forecast = lru_cache(REMEMBERED)(self._forecast)
        self.explainer: Callable[[int], Explainer] = lru_cache(2)(self._explainer)
        self.effects = lru_cache(REMEMBERED)(self._effects)

    @property
    def targets(self) -> list[str]:
        return list(self.model.task.targets)

    @cached_property
    def sensors(self) -> pd.Index:
        return self.model.task.ids.union(self.network.sensors.index)

    @property
    def graph_source(self) -> str:
        return GRAPH_SOURCES["model"] if self._borrows_graph else super().graph_source

    @cached_property
    def timeline(self) -> GraphTimeline:
        graph = self.model.graph
        return (
            GraphTimeline(graph.edges, graph.sensors)
            if self._borrows_graph
            else self.network.timeline
        )

    @property
    def _borrows_graph(self) -> bool:
        """Data with no links or coordinates, such as raw files, is forecast on the model's."""
        return self.network.builder == "correlation" and not self.model.graph.recipe.rebuild_every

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
