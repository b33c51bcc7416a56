"""STID (Shao, Zhang, Wang, Wei and Xu, 2022), which uses no graph."""

from typing import ClassVar, Literal

import pandas as pd
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.network.grid import DAY, TimeGrid
from stgnn.nn.inputs import Inputs
from stgnn.nn.layers import Linear, Residual

MOST_SLOTS = 288


class STIDSettings(NeuralSettings):
    spatial: Literal["none"] = "none"
    layers: PositiveInt = 1
    hidden: PositiveInt = 128


class STID(NeuralModel):
    """Residual layers on a sensor's window, its identity, and the time."""

    settings_class = STIDSettings
    presets: ClassVar = {
        "tuned": {},
        "paper": {**PAPER, "layers": 3, "dropout": 0.15, "rate": 2e-3}
        | {"milestones": (0.01, 0.5, 0.8), "rate_factor": 0.5},
    }

    def __init__(self, settings: STIDSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        width = settings.hidden if settings.rich else 4 * settings.channels
        self.layers = nn.Sequential(
            *(Residual(width, settings.dropout) for _ in range(settings.layers))
        )
        self.shape = self.task.horizon, len(self.task.targets)
        self.head = (
            self.make_head(width) if settings.rich else Linear(width, self.shape[0] * self.shape[1])
        )

    def make_inputs(self) -> nn.Module:
        if self.settings.rich:
            return self.make_context()
        return Identities(self.features, self.settings.channels)

    @property
    def sensor_embeddings(self) -> Tensor | None:
        return super().sensor_embeddings if self.settings.rich else self.inputs.sensor

    def forecast(self, inputs: Inputs) -> Tensor:
        x = self.layers(inputs.context)
        return (
            self.head(x, inputs) if self.settings.rich else self.head(x).unflatten(-1, self.shape)
        )


class Identities(nn.Module):
    """The window, beside an embedding each of the sensor, the time of day and the weekday."""

    def __init__(self, features: Features, channels: int) -> None:
        super().__init__()
        task = features.task
        slots = min(MOST_SLOTS, max(1, round(DAY / TimeGrid(pd.Timestamp(0), task.step).duration)))
        self.window = Linear(task.window * (len(task.targets) + 2), channels)
        self.sensor, self.slot, self.weekday = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(count, channels)))
            for count in (len(task.sensors), slots, 7)
        )

    def forward(self, batch: Batch) -> Inputs:
        values, time_of_day, weekday = batch.values, batch.time_of_day, batch.weekday
        clock = torch.stack([time_of_day, weekday / 7], dim=-1).expand(*values.shape[:3], 2)
        window = self.window(torch.cat([values, clock], dim=-1).flatten(2))
        slot = (time_of_day[:, -1] * len(self.slot)).round().long() % len(self.slot)
        parts = [
            self.sensor.index_select(0, batch.sensors)[:, None],
            self.slot.index_select(0, slot),
            self.weekday.index_select(0, weekday[:, -1]),
        ]
        context = torch.cat(
            [window, *(part.to(window).expand_as(window) for part in parts)], dim=-1
        )
        return Inputs(batch, values, batch.graphs, context)
