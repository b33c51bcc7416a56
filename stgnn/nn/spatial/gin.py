import torch
from torch import Tensor, nn

from stgnn.graphs.graph import Graph
from stgnn.nn.layers import Linear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class IsomorphismConv(SpatialBlock):
    """GIN (Xu et al., 2019). It sums where others average, so it can tell how many links count.

    out = Linear(ReLU(Linear((1 + e) x + W x))),  with e learned
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.extra_share = nn.Parameter(torch.zeros(()))
        self.first = Linear(in_channels, out_channels)
        self.second = Linear(out_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return self.second(self.first(graph.around(x) + self.extra_share * x).relu())
