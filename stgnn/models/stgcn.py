"""STGCN (Yu, Yin and Zhu, 2018)."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor, nn

from stgnn.features.pipeline import Features
from stgnn.graphs.graph import GraphSequence
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.nn.inputs import Inputs
from stgnn.nn.layers import Dropout
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.temporal import Align, GatedTimeConv, as_one_run


class STGCNSettings(NeuralSettings):
    spatial: str = "cheb"
    layers: PositiveInt = 2
    kernel: PositiveInt = 2
    bottleneck: PositiveInt = 32
    """The width of the spatial block."""
    norm_over_sensors: bool = False
    values_per_pass: ClassVar = 1_500_000

    @property
    def steps_lost(self) -> int:
        return 2 * self.layers * (self.kernel - 1)

    @property
    def trains_on_clusters(self) -> bool:
        return super().trains_on_clusters and not (self.norm_over_sensors and self.mixes_sensors)

    @property
    def least_window(self) -> int:
        return self.steps_lost * (self.patch if self.rich else 1) + 1


class STGCN(NeuralModel):
    """Sandwiches of gated temporal convolutions around a graph convolution.

    This is the common form, which emits all steps at once. The authors' code feeds one step back.
    """

    settings_class = STGCNSettings
    presets: ClassVar = {
        "tuned": {"patch": 3},
        "paper": {**PAPER, "inputs": "readings", "channels": 64, "bottleneck": 16, "kernel": 3}
        | {"hidden": 128, "dropout": 0.5, "norm_over_sensors": True, "milestones": (0.5,)},
    }

    def __init__(self, settings: STGCNSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        widths = [self.inputs.channels] + [settings.channels] * (settings.layers - 1)
        self.layers = nn.ModuleList(Sandwich(width, settings, self.blocks) for width in widths)
        steps_left = self.inputs.steps - settings.steps_lost
        self.collapse = GatedTimeConv(settings.channels, settings.hidden, steps_left)
        self.norm = _norm(settings.hidden, settings, len(self.task.sensors))
        self.head = self.make_head(settings.hidden)

    def forecast(self, inputs: Inputs) -> Tensor:
        x, graphs = inputs.steps, inputs.graphs
        if not self.training and (run := as_one_run(x, graphs)):
            x, graphs = run
        for layer in self.layers:
            x = layer(graphs, x)
        return self.head(self.norm(self.collapse(x)).flatten(1, 2), inputs)


class Sandwich(nn.Module):
    """Temporal, then ReLU(Block(x) + x), then temporal, norm and dropout."""

    def __init__(self, in_channels: int, settings: STGCNSettings, blocks: BlockSpec) -> None:
        super().__init__()
        wide, narrow = settings.channels, settings.bottleneck
        self.before = nn.Sequential(
            GatedTimeConv(in_channels, wide, settings.kernel), Align(wide, narrow)
        )
        self.spatial = blocks.build(narrow, narrow)
        self.after = nn.Sequential(
            GatedTimeConv(narrow, wide, settings.kernel),
            _norm(wide, settings, len(blocks.sensors)),
            Dropout(settings.dropout),
        )

    def forward(self, graphs: GraphSequence, x: Tensor) -> Tensor:
        x = self.before(x)
        newest = graphs.at(slice(-x.shape[2], None))
        return self.after((newest.convolve(self.spatial, x) + x).relu_())


class NetworkNorm(nn.LayerNorm):
    """Layer norm over sensors and channels together, at each step of each window."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(0, 2)).movedim(2, 0).contiguous()


def _norm(channels: int, settings: STGCNSettings, sensors: int) -> nn.Module:
    if settings.norm_over_sensors and settings.mixes_sensors:
        return NetworkNorm([sensors, channels])
    return nn.LayerNorm(channels)
