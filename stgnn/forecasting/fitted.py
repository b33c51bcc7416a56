"""A fitted model: all that a forecast needs, beside the newest readings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.graph import ModelGraph
from stgnn.features.scaling import Scaler
from stgnn.features.survey import Tally
from stgnn.features.task import Task
from stgnn.features.windows import Windows, in_batches
from stgnn.forecasting.feedback import FEEDBACK_HORIZONS
from stgnn.forecasting.intervals import Calibration
from stgnn.forecasting.scores import Backtest
from stgnn.models.contract import Model
from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork


@dataclass(frozen=True)
class Member:
    """A model, its name in the registry, and its share of the forecast."""

    name: str
    model: Model
    weight: float = 1.0

    def describe(self) -> dict[str, Any]:
        settings = self.model.settings.model_dump(mode="json")
        return {"model": self.name, "weight": self.weight, "settings": settings}

    def predict(
        self, windows: Windows, issues: np.ndarray, batch_size: int | None = None
    ) -> np.ndarray:
        """(issue, step, sensor, variable), in the user's units."""
        batches = in_batches(issues, len(windows.task.sensors), batch_size)
        scaled = [self.model.predict(windows.batch(batch)).numpy() for batch in batches]
        by_issue = np.concatenate([part.transpose(1, 2, 0, 3) for part in scaled])
        return self.model.features.scaler.restore(np.ascontiguousarray(by_issue))


def history_of(members: Iterable[Member]) -> int:
    return max(member.model.features.history for member in members)


@dataclass(frozen=True)
class Experience:
    """What the readings were like, up to the last that the model may have learned from."""

    until: pd.Timestamp
    seen: np.ndarray
    """(sensor, variable): whether there was any reading to learn from."""
    negative: np.ndarray
    """(variable,): whether there was a reading below zero."""

    size: np.ndarray
    """(variable,): the mean absolute reading."""
    centre: np.ndarray
    scale: np.ndarray
    """(sensor, variable), of the training period."""

    @classmethod
    def of(cls, tally: Tally, until: pd.Timestamp, scaler: Scaler) -> "Experience":
        size = tally.size.sum(axis=0) / tally.count.sum(axis=0)
        negative = np.asarray(tally.negative.any(axis=0))
        return cls(until, tally.count > 0, negative, size, scaler.centre, scaler.scale)

    def scaler(self, positions: np.ndarray) -> Scaler:
        """For some sensors. Position -1 is one that training never saw, and gets the medians."""
        known = self.centre, self.scale
        return Scaler(*(np.vstack([part, np.median(part, axis=0)])[positions] for part in known))


@dataclass(frozen=True)
class FittedModel:
    task: Task
    members: tuple[Member, ...]
    graph: ModelGraph
    calibration: Calibration
    experience: Experience
    source: dict[str, Any]
    """How the training files were read."""
    training: dict[str, Any] = field(default_factory=dict)
    """The plan and what came of it, for people to read."""
    held_out: Backtest | None = None

    @property
    def history(self) -> int:
        """Steps of readings that a forecast uses."""
        inputs = max(history_of(self.members), self.task.window + self.graph.recipe.history)
        return inputs + self.calibration.adapts * (FEEDBACK_HORIZONS + 1) * self.task.horizon

    def windows(self, network: SensorNetwork, issues: np.ndarray) -> list[Windows]:
        """Each member's inputs. Those that are the same are prepared once."""
        features = [member.model.features for member in self.members]
        distinct = {it.key: it for it in features}
        prepared = {key: it.windows(network, self.graph, issues) for key, it in distinct.items()}
        return [prepared[it.key] for it in features]

    def first_unseen(self, grid: TimeGrid) -> int:
        """The first position on a grid that the model has not learned from."""
        return int(grid.floor([self.experience.until])[0]) + 1

    @property
    def trained_until(self) -> str:
        # On a grid of days, a time that the clocks repeat would become the first of the two.
        return TimeGrid(self.experience.until, "1s", self.task.timezone).label(0)

    def learned_edges(self, neighbours: int) -> pd.DataFrame:
        """The heaviest links into each sensor of the learned graph, as an edge list."""
        graphs = (member.model.learned_links(neighbours) for member in self.members)
        if (links := next((graph for graph in graphs if graph is not None), None)) is None:
            raise StgnnError(
                "This model learned no graph. graph-wavenet does, unless it has "
                "--spatial none or --set adjacency=given."
            )
        return links.named(self.graph.sensors.index)

    def describe(self) -> dict[str, Any]:
        """The model in brief, as JSON."""
        return {
            **self.training,
            "targets": list(self.task.targets),
            "past": list(self.task.past),
            "known": list(self.task.known),
            "timezone": self.task.timezone,
            "history": self.history,
            "graph": self.graph.recipe.builder,
            "parameters": sum(member.model.size for member in self.members),
            "trained_until": self.trained_until,
            "members": [member.describe() for member in self.members],
            "held_out": self.held_out and self.held_out.to_json(breakdowns=False),
        }
