from functools import partial

from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.graphs.propagation import Operator
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class ChebConv(SpatialBlock):
    """A Chebyshev polynomial of the scaled Laplacian L. Spectral, so links count both ways.

    out = Linear([T_0 x, ..., T_hops x]),  T_0 = I,  T_1 = L,  T_k = 2 L T_(k-1) - T_(k-2)
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.hops = spec.settings.hops
        self.mix = JoinedLinear((self.hops + 1) * in_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        symmetric = partial(chebyshev, graph.laplacian, hops=self.hops)
        return self.mix.of_terms(x, symmetric, symmetric)


def chebyshev(laplacian: Operator, x: Tensor, hops: int) -> list[Tensor]:
    terms = [x, laplacian(x)]
    while len(terms) <= hops:
        terms.append(laplacian(terms[-1], 2.0) - terms[-2])
    return terms
