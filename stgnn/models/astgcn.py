"""ASTGCN (Guo, Lin, Feng, Song and Wan, 2019)."""

import logging
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from stgnn.features.pipeline import Features, Needs
from stgnn.features.seasons import Season
from stgnn.features.task import Task
from stgnn.features.windows import Batch
from stgnn.graphs.builders import Links
from stgnn.graphs.graph import GraphSequence
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.nn.attention import AttendedCheb, SensorAttention, attend_over_sensors
from stgnn.nn.inputs import Inputs, in_patches
from stgnn.nn.layers import Linear
from stgnn.nn.link_weights import WeighsLinks, as_links
from stgnn.nn.products import joined
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.temporal import TimeConv

log = logging.getLogger(__name__)

VALUES_PER_FORECAST = 800_000
"""The most that one layer should give at once. Larger passes spend half their time on paging."""


class ASTGCNSettings(NeuralSettings):
    spatial: str = "cheb"
    layers: PositiveInt = 1
    days: NonNegativeInt = 1
    """Horizon-long segments in the daily branch. 0 leaves the branch out."""
    weeks: NonNegativeInt = 1
    values_per_pass: ClassVar = 2_200_000

    @property
    def trains_on_clusters(self) -> bool:
        return not self.mixes_sensors

    def usual_window(self, horizon: int) -> int:
        return super().usual_window(horizon) if self.rich else 2 * horizon

    def branches(self, task: Task) -> dict[Season, int]:
        """The periodic branches that the history allows, and the segments in each."""
        wanted = {"day": self.days, "week": self.weeks}
        usable = Needs.all_rhythms(task).profiles if self.rich else task.seasons
        return {s: wanted[s.name] for s in usable if 0 < wanted.get(s.name, 0) <= s.cycles}


class ASTGCN(NeuralModel):
    """Attention-weighted graph convolutions in recent, daily and weekly branches, then fused.

    As in the authors' code, temporal attention only shapes the spatial attention. The Chebyshev
    terms are matrix products, as in the paper. The periodic branches use the issue time's graph.
    """

    settings_class = ASTGCNSettings
    presets: ClassVar = {
        "tuned": {"patch": 4},
        "paper": {**PAPER, "inputs": "readings", "channels": 64, "layers": 2, "weeks": 2},
    }

    def __init__(self, settings: ASTGCNSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        task, self.patch = self.task, settings.patch if settings.rich else 1
        self.shape = task.horizon, len(task.targets)
        self.segments = list(settings.branches(task).values())
        segment = -(-task.horizon // self.patch)
        stride = 1 if settings.rich else -(-task.window // task.horizon)
        self.recent = Branch(self.inputs.channels, self.inputs.steps, stride, settings, self.blocks)
        self.periodic = nn.ModuleList(
            Branch(self.patch * len(task.targets), count * segment, count, settings, self.blocks)
            for count in self.segments
        )
        plain = [*self.periodic] if settings.rich else [self.recent, *self.periodic]
        self.outs = nn.ModuleList(
            Linear(branch.width, int(np.prod(self.shape))) for branch in plain
        )
        self.head = self.make_head(self.recent.width) if settings.rich else None
        self.fusion = None
        if self.periodic:
            share = torch.tensor([1.0] + [0.1] * len(self.periodic))
            self.fusion = nn.Parameter(share.repeat(len(task.sensors), 1, *self.shape, 1))

    def forecast(self, inputs: Inputs) -> Tensor:
        states = [self.recent(inputs.graphs, inputs.steps)]
        lags = inputs.batch.seasonal(sum(self.segments)).split(self.segments or 1, dim=3)
        for branch, cycles in zip(self.periodic, lags, strict=False):
            oldest_first = cycles.unbind(3)[::-1]
            x = torch.cat([in_patches(cycle, self.patch) for cycle in oldest_first], dim=2)
            states.append(branch(inputs.graphs.at(np.full(x.shape[2], -1)), x))
        parts = [self.head(states.pop(0), inputs)] if self.head else []
        parts += [
            out(x).unflatten(-1, self.shape) for out, x in zip(self.outs, states, strict=True)
        ]
        if self.fusion is None:
            return parts[0]
        fusion = self.fusion.index_select(0, inputs.graphs.sensors.to(self.fusion.device))
        return (torch.stack(parts, -1) * fusion).sum(-1)

    def predict(self, batch: Batch) -> Tensor:
        settings, predict = self.settings, super().predict
        each = len(batch.sensors) * settings.steps_in(self.task.window) * settings.channels
        size = max(1, int(VALUES_PER_FORECAST / each)) if batch.device.type == "cpu" else len(batch)
        return joined([predict(part) for part in batch.split(size)])

    @classmethod
    def needs(cls, settings: ASTGCNSettings, task: Task) -> Needs:  # type: ignore[override]
        usual = super().needs(settings, task)
        return Needs(usual.carry, tuple(settings.branches(task).items()), usual.profiles)

    @classmethod
    def check(cls, settings: ASTGCNSettings, task: Task, links: int) -> None:  # type: ignore[override]
        super().check(settings, task, links)
        kept = {season.name for season in settings.branches(task)}
        for name, branch in [("day", "daily"), ("week", "weekly")]:
            if getattr(settings, f"{name}s") and name not in kept:
                log.warning(
                    "ASTGCN drops its %s branch: the training history is too short for it, or has "
                    "no such rhythm.",
                    branch,
                )

    @classmethod
    def memory(cls, settings: ASTGCNSettings, task: Task, links: int) -> float:
        branches, (sensors, windows) = 1 + len(settings.branches(task)), settings.largest_pass(task)
        # Each layer keeps this many sensor-by-sensor tensors: some for each window, and two
        # weights with their gradients, moments and averages.
        squares = (6 + 2 * settings.hops) * windows + 14
        attention = 4 * squares * sensors**2 * settings.layers * settings.mixes_sensors
        return branches * (super().memory(settings, task, links) + attention)


class Branch(nn.ModuleList):
    """Layers, of which the first strides over time. Gives (sensors, batch, `width`)."""

    def __init__(
        self, in_channels: int, steps: int, stride: int, settings: ASTGCNSettings, blocks: BlockSpec
    ) -> None:
        after = -(-steps // stride)
        rest = [
            Layer(settings.channels, after, 1, settings, blocks) for _ in range(settings.layers - 1)
        ]
        super().__init__([Layer(in_channels, steps, stride, settings, blocks), *rest])
        self.width = after * settings.channels

    def forward(self, graphs: GraphSequence, x: Tensor) -> Tensor:
        layer: Any
        for layer in self:
            x = layer(graphs, x)
            graphs = graphs.at(layer.kept)
        return x.flatten(2)


class Layer(WeighsLinks):
    """LayerNorm(ReLU(Conv(ReLU(G)) + Linear(x))), with G the attended graph convolution of x.

    Only Chebyshev matrices can mask the attention S. Any other block gives Block(x) + Linear(S x).
    """

    weighs_by = "spatial attention"

    def __init__(
        self, in_channels: int, steps: int, stride: int, settings: ASTGCNSettings, blocks: BlockSpec
    ) -> None:
        super().__init__()
        channels = settings.channels
        # Strides count back from the newest step, so that it is never skipped.
        self.kept = slice((steps - 1) % stride, None, stride)
        self.attention = self.masked = self.spatial = None
        if settings.mixes_sensors:
            self.attention = SensorAttention(len(blocks.sensors), steps, in_channels)
        if settings.has_one("cheb"):
            self.masked = AttendedCheb(in_channels, channels, settings.hops)
        else:
            self.spatial = blocks.build(in_channels, channels)
            if self.attention:
                self.attended = Linear(in_channels, channels, bias=False)
        self.temporal = TimeConv(channels, channels, kernel=3, stride=stride, padding=1)
        self.residual = Linear(in_channels, channels)
        self.norm = nn.LayerNorm(channels)

    def forward(self, graphs: GraphSequence, x: Tensor) -> Tensor:
        attention = self.attention(x) if self.attention else None
        if self.masked:
            mixed = self.masked(graphs, attention, x)
        else:
            assert self.spatial is not None
            mixed = graphs.convolve(self.spatial, x)
            if attention is not None:
                mixed = mixed + self.attended(attend_over_sensors(attention, x))
        residual = self.residual(x[:, :, self.kept])
        return self.norm(self.temporal(mixed.relu()).add_(residual).relu_())

    def weighed_links(self, graphs: GraphSequence, x: Tensor) -> Links | None:
        """The attention between the pairs of sensors that the mask lets through."""
        if not self.attention:
            return None
        attention = self.attention(x).mean(0)
        if self.masked:
            attention = attention * self.masked.reach(graphs)
        target, source = attention.nonzero().T
        return as_links(source, target, attention[target, source])
