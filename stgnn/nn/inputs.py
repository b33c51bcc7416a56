"""The inputs and heads of the two presets, written once for every architecture."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.graphs.graph import GraphSequence
from stgnn.nn.layers import Dropout, Linear, Residual

LARGEST_INPUT = 20.0
"""In scaled units. One absurd reading should not spoil the forecasts of its neighbours."""
LEAST_LEVEL = 0.05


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


class Surprise(nn.Module):
    """Each reading less the newest, less its usual value, and over its usual value as a logarithm.

    A layer could learn the differences, but slowly. The ratio shows a busy night like a busy day.
    """

    def __init__(self, features: Features) -> None:
        super().__init__()
        scaler = features.scaler.first(len(features.task.targets))
        self.channels = 3 * features.task.window * len(features.task.targets)
        zero = torch.from_numpy(-scaler.centre / scaler.scale).float()
        self.zero: Tensor
        self.register_buffer("zero", zero[:, None, None], persistent=False)

    def forward(self, batch: Batch) -> list[Tensor]:
        zero = self.zero[batch.sensors]
        now, usual = (
            (it - zero).clamp_(min=0).add_(LEAST_LEVEL) for it in (batch.values, batch.usual)
        )
        change = (batch.values - batch.values[:, :, -1:]).mul_(3)
        return [change, (batch.values - batch.usual).mul_(2), now.div_(usual).log_().mul_(2)]


class Context(nn.Module):
    """One vector for each sensor and window, from all that the sensor knows on its own.

    That is its readings and their masks, seasonal lags and profiles, covariates, the calendar,
    its attributes, and an embedding of who it is.
    """

    def __init__(
        self, features: Features, hidden: int, dropout: float, *, surprise: bool = False
    ) -> None:
        super().__init__()
        self.features, self.hidden, task = features, hidden, features.task
        flat = task.window * features.reading_channels + task.horizon * features.ahead_channels
        self.surprise = Surprise(features) if surprise else None
        flat += self.surprise.channels if self.surprise else 0
        self.from_window = Linear(flat, hidden)
        self.from_calendar = Linear(features.calendar_channels, hidden, bias=False)
        self.embedding = nn.Parameter(torch.zeros(len(task.sensors), hidden))
        self.attributes: Tensor
        self.register_buffer("attributes", torch.from_numpy(features.attributes), persistent=False)
        self.from_attributes = None
        if features.attributes.size:
            self.from_attributes = Linear(features.attributes.shape[1], hidden, bias=False)
        self.think = Residual(hidden, dropout)

    def forward(self, batch: Batch) -> Inputs:
        parts = [batch.readings, batch.ahead, *(self.surprise(batch) if self.surprise else ())]
        known = self.from_window(_bounded(*(part.flatten(2) for part in parts)))
        who: Tensor = self.embedding
        if self.from_attributes:
            who = who + self.from_attributes(self.attributes)
        who = who.index_select(0, batch.sensors).to(known.dtype)
        context = self.think(known + who[:, None] + self.from_calendar(batch.calendar))
        return Inputs(batch, batch.values, batch.graphs, context)


class RichInputs(nn.Module):
    """The context, and steps that each carry it beside their own readings, lags and covariates.

    Each `patch` steps of the window become one step for the architecture, which makes it that
    many times cheaper.
    """

    def __init__(self, context: Context, channels: int, patch: int) -> None:
        super().__init__()
        features = context.features
        self.context, self.channels, self.patch = context, channels, patch
        self.steps = -(-features.task.window // patch)
        per_step = features.reading_channels + features.ahead_channels
        self.from_patch = Linear(patch * per_step, channels)
        self.from_context = Linear(context.hidden, channels, bias=False)

    def forward(self, batch: Batch) -> Inputs:
        context = self.context(batch).context
        x = self.from_patch(in_patches(_bounded(batch.readings, batch.behind), self.patch))
        graphs = batch.graphs.at(slice((batch.task.window - 1) % self.patch, None, self.patch))
        return Inputs(batch, x + self.from_context(context)[:, :, None], graphs, context)


class PlainHead(nn.Module):
    """Two layers, from (sensors, batch, channels) to (sensors, batch, horizon, targets)."""

    def __init__(self, features: Features, channels: int, hidden: int) -> None:
        super().__init__()
        self.shape = features.task.horizon, len(features.task.targets)
        self.hidden = Linear(channels, hidden)
        self.out = Linear(hidden, self.shape[0] * self.shape[1])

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
        self.join = nn.Sequential(Dropout(dropout), Linear(channels, hidden))
        self.think = Residual(hidden, dropout)
        self.out = Linear(hidden, self.shape[0] * self.shape[1] * self.shape[2])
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


def _bounded(*parts: Tensor) -> Tensor:
    return torch.cat(parts, dim=-1).clamp_(-LARGEST_INPUT, LARGEST_INPUT)
