"""Structural-RNN (Jain, Zamir, Savarese and Saxena, 2016), adapted from human motion."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from stgnn.features.pipeline import Features
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.nn.inputs import Inputs
from stgnn.nn.layers import Linear
from stgnn.nn.spatial.relational import RELATIONS


class StructuralSettings(NeuralSettings):
    spatial: str = "relational"
    values_per_pass: ClassVar = 1_500_000


class StructuralRNN(NeuralModel):
    """An LSTM for each type of edge, and one for the nodes, which reads them all.

    The types are upstream, downstream, and a sensor's link to its own next step. The paper rolls
    one step forward at a time. Here a head emits all the steps at once.
    """

    settings_class = StructuralSettings
    presets: ClassVar = {"tuned": {"patch": 4}, "paper": {**PAPER, "channels": 64, "hidden": 100}}

    def __init__(self, settings: StructuralSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        given, width, types = self.inputs.channels, settings.channels, len(RELATIONS) + 1
        self.across_links = self.blocks.build(given, len(RELATIONS) * width)
        self.across_steps = Linear(2 * given, width)
        self.edge_rnns = nn.ModuleList(
            nn.Sequential(nn.ReLU(), Linear(width, width), LSTM(width, width)) for _ in range(types)
        )
        self.own = nn.Sequential(Linear(given, width), nn.ReLU(), Linear(width, width))
        self.node_rnn = LSTM((types + 1) * width, width)
        self.head = self.make_head(width)

    def forecast(self, inputs: Inputs) -> Tensor:
        x = inputs.steps
        edges = [
            *inputs.graphs.convolve(self.across_links, x).chunk(len(RELATIONS), dim=-1),
            self.across_steps(torch.cat([pad(x, (0, 0, 1, -1)), x], dim=-1)),
        ]
        heard = [rnn(features) for rnn, features in zip(self.edge_rnns, edges, strict=True)]
        states = self.node_rnn(torch.cat([*heard, self.own(x)], dim=-1))
        return self.head(states[:, :, -1], inputs)


class LSTM(nn.LSTM):
    """Along the steps of (sensors, batch, time, channels), from a state of zeros."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__(in_channels, channels, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x.flatten(0, 1))[0].unflatten(0, x.shape[:2])
