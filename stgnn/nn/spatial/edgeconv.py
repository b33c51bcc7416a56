from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.graphs.propagation import largest
from stgnn.nn.layers import Linear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class EdgeConv(SpatialBlock):
    """EdgeConv (Wang et al., 2019) on the given graph. A link counts whatever its weight.

    out_i = Linear(x_i) + max over i and its neighbours j of Linear(x_j - x_i)
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.own = Linear(in_channels, out_channels, spec.bias)
        self.difference = Linear(in_channels, out_channels, bias=False)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        # The map is linear, so it runs once for each sensor and not for each link.
        mapped = self.difference(x)
        return self.own(x) + largest(graph.around, mapped) - mapped
