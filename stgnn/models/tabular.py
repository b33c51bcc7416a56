"""A window as a table row, for the models from scikit-learn."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from stgnn.features.augmentation import Augmentation
from stgnn.features.pipeline import Features, Needs
from stgnn.features.task import Task
from stgnn.features.windows import Batch
from stgnn.graphs.graph import Graph
from stgnn.models.contract import Model, ModelSettings, Trainer

LAGS = (1, 2, 3, 5, 8, 11)
SENSOR_WINDOWS_PER_BATCH = 20_000
LARGEST_HEARD = 50.0
"""In scaled units. One absurd reading must not carry off the forecasts of other sensors."""


class TabularSettings(ModelSettings, Augmentation):
    covariates: bool = True
    spatial: Literal["diffusion", "none"] = "diffusion"
    """Whether a row holds the readings of the neighbours, upstream and downstream."""
    rows: PositiveInt = 1_000_000
    """The most rows to train on. They are drawn at random."""

    def usual_window(self, horizon: int) -> int:
        return 16


class TabularModel(Model):
    """Forecasts the change from the last reading, with a row for each sensor, window and step."""

    def __init__(self, settings: TabularSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        self.task = features.task
        scale = features.scaler.scale[:, : len(self.task.targets)]
        self.importance = torch.from_numpy(scale / scale.mean(axis=0)).float()
        level = (
            torch.from_numpy(features.scaler.centre[:, : scale.shape[1]] / scale).asinh().float()
        )
        self.identity = torch.cat(
            [self.importance, level, torch.from_numpy(features.attributes)], 1
        )

    @classmethod
    def needs(cls, settings: TabularSettings, task: Task) -> Needs:
        return Needs.all_rhythms(task)

    def rows(self, batch: Batch) -> Tensor:
        """(sensors, batch, horizon, columns)."""
        values, targets, horizon = batch.values, len(self.task.targets), self.task.horizon
        last, seasonal = values[:, :, -1], self.features.seasonal_channels
        lags = [lag for lag in LAGS if lag < self.task.window]
        changes = (values[:, :, [-1 - lag for lag in lags]] - last[:, :, None]).flatten(2)
        # How far above its usual the sensor has been: now, lately, and over the window.
        unusual = values - batch.usual
        state = torch.cat([unusual[:, :, -1], unusual[:, :, -3:].mean(2), unusual.mean(2)], -1)
        state = torch.cat([last, changes[..., : 3 * targets], state], dim=-1)
        others = batch.readings[..., targets:]
        window = [state, changes[..., 3 * targets :], values.std(2, correction=0)]
        window += [others[:, :, -1], others.mean(2), self.identity[:, None], batch.calendar[None]]
        if self.settings.spatial != "none":
            heard = state.clamp(-LARGEST_HEARD, LARGEST_HEARD)
            window += [batch.graphs.at(-1).convolve(_around, heard), heard.mean(0, keepdim=True)]

        expected = (batch.seasonal(seasonal) - last[:, :, None, None]).flatten(3)
        step = torch.arange(1.0, horizon + 1)[None, None, :, None] / horizon
        ahead = [expected, batch.ahead[..., max(0, seasonal - 1) * targets :], step]
        ahead.append(batch.time_of_day_ahead[None, :, :, None])
        parts = [*(part.unsqueeze(2) for part in window), *ahead]
        return torch.cat([part.expand(*last.shape[:2], horizon, -1) for part in parts], dim=-1)

    def sample(self, trainer: Trainer, issues: np.ndarray, count: int) -> "Sample":
        """About `count` rows, spread over the issue positions, the sensors and the steps."""
        per_issue = len(self.task.sensors) * self.task.horizon
        # Building rows only to drop them is slow, so at least one in eight is kept.
        issues = trainer.random.permutation(issues)[: max(1, 8 * count // per_issue)]
        parts = self._parts(trainer, issues, count / (len(issues) * per_issue))
        return Sample(*(np.concatenate(part) for part in zip(*parts, strict=True)))

    def _parts(self, trainer: Trainer, issues: np.ndarray, share: float) -> Iterator["Sample"]:
        size = max(1, SENSOR_WINDOWS_PER_BATCH // len(self.task.sensors))
        for start in range(0, len(issues), size):
            batch = trainer.batch(self, issues[start : start + size])
            change = (batch.actual - batch.values[:, :, -1:]).numpy()
            # Drawing large sensors more often weights them as MAE does. Weights on the rows
            # would too, but make scikit-learn's trees several times slower.
            chance = share * self.importance.mean(1).numpy()[:, None, None]
            kept = (trainer.random.random(change.shape[:3]) < chance).nonzero()
            yield Sample(self.rows(batch).numpy()[kept], change[kept], kept[2])


class Sample(NamedTuple):
    rows: np.ndarray
    change: np.ndarray
    """(row, target), NaN where there was no reading."""
    step: np.ndarray

    def of(self, target: int, step: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Rows and changes, where a target has a reading."""
        keep = ~np.isnan(self.change[:, target]) & (step is None or self.step == step)
        return self.rows[keep], self.change[keep, target]


def _around(graph: Graph, x: Tensor) -> Tensor:
    return torch.cat([graph.upstream(x), graph.downstream(x)], dim=-1)
