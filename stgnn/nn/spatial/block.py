"""The contract of a spatial block."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt, field_validator
from torch import Tensor, nn

from stgnn.graphs.graph import Graph
from stgnn.graphs.partitions import Strategy
from stgnn.nn.layers import Linear
from stgnn.nn.spatial import BLOCKS
from stgnn.settings import Settings


class BlockSettings(Settings):
    spatial: str = "diffusion"
    hops: PositiveInt = 2
    """How many links `diffusion`, `cheb`, `ggnn` and the distance partition reach along."""
    heads: PositiveInt = 4
    """Attention heads of `gat` and `gaan`."""
    head_width: PositiveInt = 8
    """Channels in each head of `gaan`."""
    filters: PositiveInt = 4
    """Those that `ecc`, `monet` and `spectral` learn."""
    modes: PositiveInt = 32
    """Eigenvectors that `spectral` keeps."""
    levels: PositiveInt = 2
    """Times that `district` pairs sensors up."""
    depth: PositiveInt = 1
    """Blocks stacked wherever the model has one."""
    jumping: Literal["join", "max", "last"] = "join"
    """What a stack makes of its blocks' outputs."""
    variational: bool = False
    """Whether `gae` is the variational autoencoder."""
    reconstruction: NonNegativeFloat = 0.02
    """The weight of `gae`'s loss beside the forecast loss."""
    partition: Strategy = "flow"
    centre: str | None = None
    """The sensor that the centre partition measures from. Unset, each component finds its own."""

    @field_validator("spatial")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        BLOCKS[name]
        return name

    def has_one(self, block: str) -> bool:
        """Whether the block is this one, and not stacked."""
        return self.spatial == block and self.depth == 1


@dataclass(frozen=True)
class BlockSpec:
    """All that a block may be built from, beside its widths."""

    settings: BlockSettings = field(default_factory=BlockSettings)
    sensors: tuple[str, ...] = ()
    links: Tensor = field(default_factory=lambda: torch.zeros(2, 0, dtype=torch.int64))
    """(source, target) of each link seen in training, for blocks with a weight for each."""
    bias: bool = True

    def graph(self) -> Graph:
        """The links seen in training, all of one weight."""
        return Graph.unweighted(self.links, len(self.sensors))

    def build(self, in_channels: int, out_channels: int, *, bias: bool = True) -> "SpatialBlock":
        if self.settings.depth == 1:
            return self.single(in_channels, out_channels, bias=bias)
        from stgnn.nn.spatial.stack import Stack  # It is a block, so it imports this module.

        return Stack(in_channels, out_channels, replace(self, bias=bias))

    def single(self, in_channels: int, out_channels: int, *, bias: bool = True) -> "SpatialBlock":
        """One block, whatever the depth."""
        return BLOCKS[self.settings.spatial](in_channels, out_channels, replace(self, bias=bias))


class SpatialBlock(nn.Module):
    """Takes a graph and (sensors, ..., in_channels), and gives (sensors, ..., out_channels).

    A block has no final activation, keeps nothing of the graph, and treats each position of the
    middle axes on its own.
    """

    spans_the_graph: ClassVar[bool] = False
    """If so, it would act otherwise on a cluster, so its model trains on all the sensors."""

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__()
        self.side_losses: list[Tensor] = []
        """A block may append a loss of its own in training. Their mean joins the forecast loss."""

    @classmethod
    def extra_values(cls, settings: BlockSettings, channels: int, links: float) -> float:
        """Roughly how many more than a plain block it keeps for a sensor with this many links."""
        return 0

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        raise NotImplementedError


class NoMixing(SpatialBlock):
    """A linear map of each sensor on its own, for asking whether the graph helps."""

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.mix = Linear(in_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return self.mix(x)


def take_side_loss(model: nn.Module) -> Tensor | float:
    """The mean of the losses that the model's blocks have added since the last call."""
    losses = []
    for block in model.modules():
        if isinstance(block, SpatialBlock):
            losses += block.side_losses
            block.side_losses.clear()
    return torch.stack(losses).mean() if losses else 0.0
