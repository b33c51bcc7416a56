"""The inputs and heads of the two presets, written once for every architecture."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.graphs.graph import GraphSequence
from stgnn.nn.layers import Dropout, Residual

LARGEST_INPUT = 20.0
"""In scaled units. One absurd reading should not spoil the forecasts of its neighbours."""


@dataclass(frozen=True)
class Inputs:
    """What an architecture gets."""

    batch: Batch
    steps: Tensor
    """(sensors, batch, time, channels)."""
    graphs: GraphSequence
    """The snapshot at each of `steps`."""
    context: Tensor | None = None
    """(sensors, batch, channels): what a sensor knows without its neighbours, for the head."""


class PlainInputs(nn.Module):
    """As the papers have them: the scaled readings, and for most the time of day."""

    def __init__(self, features: Features, *, time_of_day: bool) -> None:
        super().__init__()
        self.time_of_day = time_of_day
        self.steps = features.task.window
        self.channels = len(features.task.targets) + time_of_day

    def forward(self, batch: Batch) -> Inputs:
        x = batch.values
        if self.time_of_day:
            x = torch.cat([x, batch.time_of_day.expand(x.shape[:3]).unsqueeze(-1)], dim=-1)
        return Inputs(batch, x, batch.graphs)


class RichInputs(nn.Module):
    """Readings, masks, seasonal lags and profiles, covariates, the calendar and who the sensor is.

    Each `patch` steps of the window become one step for the architecture, which makes it that
    many times cheaper.
    """

    def __init__(
        self, features: Features, channels: int, hidden: int, patch: int, dropout: float
    ) -> None:
        super().__init__()
        task = features.task
        self.channels, self.patch = channels, patch
        self.steps = -(-task.window // patch)
        readings = 2 * (len(task.targets) + len(task.past))
        flat = task.window * readings + task.horizon * features.ahead_channels
        self.from_patch = nn.Linear(patch * (readings + features.ahead_channels), channels)
        self.from_window = nn.Linear(flat, hidden)
        self.from_calendar = nn.Linear(features.calendar_channels, hidden, bias=False)
        self.embedding = nn.Parameter(torch.zeros(len(task.sensors), hidden))
        self.think = Residual(hidden, dropout)
        self.to_steps = nn.Linear(hidden, channels, bias=False)

    def forward(self, batch: Batch) -> Inputs:
        readings, behind, ahead = (
            part.clamp(-LARGEST_INPUT, LARGEST_INPUT)
            for part in (batch.readings, batch.behind, batch.ahead)
        )
        context = self.from_window(torch.cat([readings.flatten(2), ahead.flatten(2)], dim=-1))
        who = self.embedding.index_select(0, batch.graphs.sensors).to(context.dtype)
        context = self.think(context + who[:, None] + self.from_calendar(batch.calendar))

        x = self.from_patch(in_patches(torch.cat([readings, behind], dim=-1), self.patch))
        x = x + self.to_steps(context)[:, :, None]
        graphs = batch.graphs.at(slice((batch.task.window - 1) % self.patch, None, self.patch))
        return Inputs(batch, x, graphs, context)


class PlainHead(nn.Module):
    """Two layers, from (sensors, batch, channels) to (sensors, batch, horizon, targets)."""

    def __init__(self, features: Features, channels: int, hidden: int) -> None:
        super().__init__()
        self.shape = features.task.horizon, len(features.task.targets)
        self.hidden = nn.Linear(channels, hidden)
        self.out = nn.Linear(hidden, self.shape[0] * self.shape[1])

    def forward(self, x: Tensor, inputs: Inputs) -> Tensor:
        return self.out(self.hidden(x).relu_()).unflatten(-1, self.shape).float()


class RichHead(nn.Module):
    """Forecasts by weighing the last reading, the lags and the profiles, and adding an offset.

    The weights depend on the situation, and the sum is in float32 and unbounded, so a level that
    training never saw still comes through.
    """

    def __init__(self, features: Features, channels: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.seasonal = features.seasonal_channels
        self.shape = 2 + self.seasonal, features.task.horizon, len(features.task.targets)
        self.join = nn.Sequential(Dropout(dropout), nn.Linear(channels, hidden))
        self.think = Residual(hidden, dropout)
        self.out = nn.Linear(hidden, self.shape[0] * self.shape[1] * self.shape[2])
        with torch.no_grad():
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(self, x: Tensor, inputs: Inputs) -> Tensor:
        state = self.think(self.join(x) + inputs.context).relu()
        offset, keep, *weights = self.out(state).float().unflatten(-1, self.shape).unbind(2)
        last = inputs.batch.values[:, :, -1:]
        forecast = offset + (1 + keep) * last
        for weight, usual in zip(
            weights, inputs.batch.seasonal(self.seasonal).unbind(3), strict=True
        ):
            forecast = forecast + weight * (usual - last)
        return forecast


def in_patches(x: Tensor, patch: int) -> Tensor:
    """Merge each `patch` steps of (sensors, batch, time, channels), with zeros before the first."""
    if spare := -x.shape[2] % patch:
        x = pad(x, (0, 0, spare, 0))
    return x.reshape(*x.shape[:2], -1, patch * x.shape[3])
