"""Graph WaveNet (Wu, Pan, Long, Jiang and Zhang, 2019)."""

from itertools import count
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import pad

from stgnn.features.pipeline import Features
from stgnn.features.task import Task
from stgnn.graphs.builders import Links
from stgnn.graphs.graph import GraphSequence
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.nn.adaptive import AdaptiveAdjacency, LearnedLinks
from stgnn.nn.inputs import Inputs
from stgnn.nn.layers import BatchNorm, Dropout, JoinedLinear
from stgnn.nn.spatial.block import BlockSpec, NoMixing

MOST_SENSORS_IN_ONE_REGION, USUAL_REGION = 1000, 64


class WaveNetSettings(NeuralSettings):
    adjacency: Literal["both", "given", "learned"] = "both"
    rank: PositiveInt = 10
    """Of the learned adjacency."""
    region: PositiveInt | None = None
    """The learned adjacency links sensors within regions of about this many. Unset, a network of
    up to 1,000 sensors is one region, and a larger one gets regions of 64."""
    stacks: PositiveInt = 1
    """Each is a run of layers with dilations 1, 2, 4, ..., as long as the window needs."""
    skip: PositiveInt = 64
    """The width of the sum of the skip connections."""
    batch_norm: bool = False

    @property
    def learns_graph(self) -> bool:
        return self.mixes_sensors and self.adjacency != "given"

    def for_network(self, sensors: int) -> Self:
        large = self.region is None and sensors > MOST_SENSORS_IN_ONE_REGION
        return self.changed(region=USUAL_REGION) if large else self


class GraphWaveNet(NeuralModel):
    """Gated, dilated causal convolutions, with a graph convolution between each and the next.

    Each layer computes only the steps that the newest step's output depends on.
    """

    settings_class = WaveNetSettings
    presets: ClassVar = {
        "tuned": {"patch": 2},
        "paper": {**PAPER, "stacks": 4, "skip": 256, "hidden": 512, "dropout": 0.3}
        | {"batch_norm": True},
    }

    def __init__(self, settings: WaveNetSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        channels = settings.channels
        dilations = _dilations(self.inputs.steps, settings.stacks)
        self.padding = 1 + sum(dilations) - self.inputs.steps
        self.plan = _plan(dilations)
        self.start = nn.Identity() if settings.rich else nn.Linear(self.inputs.channels, channels)
        self.gates = nn.ModuleList(Gate(2 * channels, channels) for _ in dilations)
        self.mixers = nn.ModuleList(GraphStep(settings, self.blocks) for _ in dilations[1:])
        self.adaptive = None
        if settings.learns_graph:
            self.adaptive = AdaptiveAdjacency(self.blocks, settings.rank, settings.region)
        self.skip = nn.Linear(len(dilations) * channels, settings.skip)
        self.head = self.make_head(settings.skip)

    def forecast(self, inputs: Inputs) -> Tensor:
        learned = None if self.adaptive is None else self.adaptive(inputs.graphs.sensors)
        x = self.start(pad(inputs.steps, (0, 0, self.padding, 0)) if self.padding else inputs.steps)
        skips = []
        for layer, (gate, (taps, steps)) in enumerate(zip(self.gates, self.plan, strict=True)):
            pairs = x.index_select(2, taps).view(*x.shape[:2], len(steps), -1)
            gated = gate(pairs)
            skips.append(gated[:, :, -1])
            if layer < len(self.mixers):
                graphs = inputs.graphs.at((steps - self.padding).clip(0))
                x = self.mixers[layer](graphs, learned, gated, x.index_select(2, taps[1::2]))
        return self.head(self.skip(torch.cat(skips, dim=-1)).relu_(), inputs)

    def learned_links(self, neighbours: int) -> Links | None:
        everyone = torch.arange(len(self.task.sensors))
        return None if self.adaptive is None else self.adaptive(everyone).heaviest(neighbours)

    @classmethod
    def memory(cls, settings: WaveNetSettings, task: Task, links: int) -> float:
        sensors = len(task.sensors)
        region = min(sensors, settings.for_network(sensors).region or sensors)
        learned = 4 * 8 * sensors * region if settings.learns_graph else 0
        return super().memory(settings, task, links) * settings.stacks + learned


class Gate(nn.Module):
    """tanh(Linear(x)) * sigmoid(Linear(x)). Two maps are faster than the halves of one."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.signal = nn.Linear(in_channels, out_channels)
        self.opening = nn.Linear(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.signal(x).tanh_() * self.opening(x).sigmoid_()


class GraphStep(nn.Module):
    """Norm(Dropout(Block(x) + Linear([A x, A A x])) + residual), with A the learned adjacency."""

    def __init__(self, settings: WaveNetSettings, blocks: BlockSpec) -> None:
        super().__init__()
        channels, self.hops = settings.channels, settings.hops
        self.given = (
            NoMixing(channels, channels, blocks)
            if settings.adjacency == "learned"
            else blocks.build(channels, channels)
        )
        if settings.learns_graph:
            self.learned = JoinedLinear(self.hops * channels, channels, bias=False)
        self.dropout = Dropout(settings.dropout)
        self.norm = BatchNorm(channels) if settings.batch_norm else nn.Identity()

    def forward(
        self, graphs: GraphSequence, learned: LearnedLinks | None, x: Tensor, residual: Tensor
    ) -> Tensor:
        mixed = graphs.convolve(self.given, x)
        if learned is not None:
            mixed = mixed + self.learned(learned.powers(x, self.hops))
        return self.norm(self.dropout(mixed) + residual)


def _dilations(steps: int, stacks: int) -> list[int]:
    """The fewest that see the whole window, but two in a stack, so that the graph is used."""
    depth = next(depth for depth in count(2) if 1 + stacks * (2**depth - 1) >= steps)
    return [2**layer for layer in range(depth)] * stacks


def _plan(dilations: list[int]) -> list[tuple[Tensor, np.ndarray]]:
    """For each layer: which of its inputs to pair up, and which steps of the window result."""
    plan, steps = [], np.array([sum(dilations)])
    for dilation in reversed(dilations):
        pairs = np.column_stack([steps - dilation, steps]).ravel()
        before, taps = np.unique(pairs, return_inverse=True)
        plan.append((torch.from_numpy(taps), steps))
        steps = before
    return plan[::-1]
