import torch
from torch import Tensor, nn

from stgnn.graphs.graph import Graph
from stgnn.nn.layers import Linear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class Stack(SpatialBlock):
    """`depth` blocks in the place of one, with jumping knowledge (Xu et al., 2018).

    h_k = ReLU(Block(h_(k-1))),  out = Linear([h_1, ..., h_depth]), or of their max, or of the last
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        depth, self.jumping = spec.settings.depth, spec.settings.jumping
        widths = [in_channels] + [out_channels] * (depth - 1)
        self.blocks = nn.ModuleList(spec.single(width, out_channels) for width in widths)
        joined = depth if self.jumping == "join" else 1
        self.mix = Linear(joined * out_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        reached = [x := block(graph, x).relu() for block in self.blocks]
        if self.jumping == "join":
            return self.mix(torch.cat(reached, dim=-1))
        return self.mix(torch.stack(reached).amax(0) if self.jumping == "max" else x)
