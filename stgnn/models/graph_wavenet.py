"""Graph WaveNet (Wu, Pan, Long, Jiang and Zhang, 2019)."""

from functools import partial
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
from stgnn.nn.layers import BatchNorm, Dropout, Linear
from stgnn.nn.recomputing import recomputed_in_pieces
from stgnn.nn.spatial.block import BlockSpec, NoMixing
from stgnn.nn.temporal import TanhGate, as_one_run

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

    Each layer computes only the steps that the newest step's output depends on. If the window
    needs no padding, consecutive issue times share their steps, and are forecast in one pass.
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
        self.rolling_plan = [(1, dilation) for dilation in dilations]
        """The stride and the dilation of each layer, for an output at every step."""
        depth = len(dilations) // settings.stacks
        self.plan = self.rolling_plan[:-depth] + [(2, 1)] * depth
        """For the newest step's output alone, each layer of the last stack can halve the steps."""
        self.start = nn.Identity() if settings.rich else Linear(self.inputs.channels, channels)
        self.gates = nn.ModuleList(TanhGate(channels) for _ in dilations)
        self.mixers = nn.ModuleList(GraphStep(settings, self.blocks) for _ in dilations[1:])
        self.adaptive = None
        if settings.learns_graph:
            self.adaptive = AdaptiveAdjacency(self.blocks, settings.rank, settings.region)
        self.skip = Linear(len(dilations) * channels, settings.skip)
        self.head = self.make_head(settings.skip)

    def forecast(self, inputs: Inputs) -> Tensor:
        learned = None if self.adaptive is None else self.adaptive(inputs.graphs.sensors)
        x, graphs, plan, issues = inputs.steps, inputs.graphs, self.plan, 1
        if self.padding:
            graphs = graphs.at(np.arange(-self.padding, x.shape[2]).clip(0))
            x = pad(x, (0, 0, self.padding, 0))
        elif not self.training and (run := as_one_run(x, graphs)):
            (x, graphs), plan, issues = run, self.rolling_plan, x.shape[1]
        x, skips = self.start(x), []
        for layer, (gate, (stride, dilation)) in enumerate(zip(self.gates, plan, strict=True)):
            gated = recomputed_in_pieces(partial(gate, stride=stride, dilation=dilation), x)
            skips.append(gated[:, :, -issues:].contiguous())
            if layer < len(self.mixers):
                kept = slice(dilation, None, stride)
                graphs = graphs.at(kept)
                x = self.mixers[layer](graphs, learned, gated, x[:, :, kept])
        return self.head(self.skip(torch.cat(skips, dim=-1).flatten(1, 2)).relu_(), inputs)

    def learned_links(self, neighbours: int) -> Links | None:
        everyone = torch.arange(len(self.task.sensors))
        return None if self.adaptive is None else self.adaptive(everyone).heaviest(neighbours)

    @classmethod
    def memory(cls, settings: WaveNetSettings, task: Task, links: int) -> float:
        sensors = len(task.sensors)
        region = min(sensors, settings.for_network(sensors).region or sensors)
        learned = 4 * 8 * sensors * region if settings.learns_graph else 0
        return super().memory(settings, task, links) * max(1, settings.stacks / 3) + learned


class GraphStep(nn.Module):
    """Norm(Dropout(Block(x) + Linear([A x, A A x])) + residual), with A the learned adjacency."""

    def __init__(self, settings: WaveNetSettings, blocks: BlockSpec) -> None:
        super().__init__()
        channels = settings.channels
        self.given = (
            NoMixing(channels, channels, blocks)
            if settings.adjacency == "learned"
            else blocks.build(channels, channels)
        )
        if settings.learns_graph:
            self.learned = Linear(settings.hops * channels, channels, bias=False)
        self.dropout = Dropout(settings.dropout)
        self.norm = BatchNorm(channels) if settings.batch_norm else nn.Identity()

    def forward(
        self, graphs: GraphSequence, learned: LearnedLinks | None, x: Tensor, residual: Tensor
    ) -> Tensor:
        mixed = graphs.convolve(self.given, x)
        if learned is not None:
            convolve = partial(learned.convolve, weight=self.learned.weight)
            mixed = mixed + recomputed_in_pieces(convolve, x)
        return self.norm(self.dropout(mixed) + residual)


def _dilations(steps: int, stacks: int) -> list[int]:
    """The fewest that see the whole window, but two in a stack, so that the graph is used."""
    depth = next(depth for depth in count(2) if 1 + stacks * (2**depth - 1) >= steps)
    return [2**layer for layer in range(depth)] * stacks
