from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class SageConv(SpatialBlock):
    """GraphSAGE (Hamilton et al., 2017), with the weighted mean of all neighbours, either way.

    out = Linear([x, mean of the neighbours' x])
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.mix = JoinedLinear(2 * in_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return self.mix([x, graph.neighbours(x)])
