from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.nn.layers import Linear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class GraphConv(SpatialBlock):
    """The first-order convolution of Kipf and Welling. Spectral, so links count both ways.

    out = Linear(D^-1/2 (W + I) D^-1/2 x)
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.mix = Linear(in_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return self.mix(graph.smoothing(x))
