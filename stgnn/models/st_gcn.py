"""ST-GCN (Yan, Xiong and Lin, 2018), adapted from classifying skeletons to forecasting."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor, nn

from stgnn.features.pipeline import Features
from stgnn.graphs.graph import GraphSequence
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.nn.inputs import Inputs
from stgnn.nn.layers import BatchNorm, Dropout
from stgnn.nn.recomputing import recomputed
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.temporal import TimeConv

LEAST_VALUES_TO_RECOMPUTE = 2**23
"""In what one layer gives. Below it, the memory saved is not worth the time."""


class PartitionedSettings(NeuralSettings):
    spatial: str = "partition"
    layers: PositiveInt = 2
    batch_norm: bool = False

    @property
    def trains_on_clusters(self) -> bool:
        return super().trains_on_clusters and not self.batch_norm


class PartitionedSTGCN(NeuralModel):
    """Graph convolutions over partitioned neighbourhoods, each followed by a temporal one.

    The paper pools over nodes and classifies. Here each sensor's steps go to a head of its own.
    """

    settings_class = PartitionedSettings
    presets: ClassVar = {
        "tuned": {"patch": 4},
        "paper": {
            **PAPER,
            "channels": 64,
            "layers": 4,
            "hidden": 256,
            "dropout": 0.1,
            "batch_norm": True,
        },
    }

    def __init__(self, settings: PartitionedSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        self.input_norm: nn.Module = nn.Identity()
        if settings.batch_norm:
            self.input_norm = BatchNorm(len(self.task.sensors) * self.inputs.channels)
        widths = [self.inputs.channels] + [settings.channels] * (settings.layers - 1)
        self.layers = nn.ModuleList(Layer(width, settings, self.blocks) for width in widths)
        self.head = self.make_head(self.inputs.steps * settings.channels)

    def forecast(self, inputs: Inputs) -> Tensor:
        x = inputs.steps
        if self.settings.batch_norm:
            by_step = x.movedim(0, 2)
            x = self.input_norm(by_step.flatten(2)).view(by_step.shape).movedim(2, 0).contiguous()
        values = x.shape[:3].numel() * self.settings.channels
        large = self.training and x.is_cpu and values >= LEAST_VALUES_TO_RECOMPUTE
        for layer in self.layers:
            x = recomputed(layer, inputs.graphs, x) if large else layer(inputs.graphs, x)
        return self.head(x.flatten(2), inputs)


class Layer(nn.Module):
    """ReLU(Dropout(Norm(Conv(ReLU(Norm(Block(x)))))) + x), without x if the width changes."""

    def __init__(self, in_channels: int, settings: PartitionedSettings, blocks: BlockSpec) -> None:
        super().__init__()
        channels, norm = settings.channels, BatchNorm if settings.batch_norm else nn.Identity
        self.spatial = blocks.build(in_channels, channels)
        self.temporal = nn.Sequential(
            norm(channels),
            nn.ReLU(inplace=settings.batch_norm),
            # Padding on both sides leaks nothing, since the whole window is in the past.
            TimeConv(channels, channels, kernel=3, padding=1),
            norm(channels),
            Dropout(settings.dropout),
        )

    def forward(self, graphs: GraphSequence, x: Tensor) -> Tensor:
        mixed = self.temporal(graphs.convolve(self.spatial, x))
        return (mixed.add_(x) if mixed.shape == x.shape else mixed).relu_()
