from torch import Tensor

from stgnn.graphs.districts import districts
from stgnn.graphs.graph import Graph
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class DistrictConv(SpatialBlock):
    """Mixes on a coarser graph, whose nodes are the districts that Graclus pools sensors into.

    out = Linear([x, mean of the sensor's district, mean of the districts linked with that])
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.levels = spec.settings.levels
        self.mix = JoinedLinear(3 * in_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        pool, between, spread = graph.derived(districts, self.levels)
        means = pool(x)
        return self.mix([x, spread(means), spread(between(means))])
