from collections.abc import Callable, Iterator

from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class DiffusionConv(SpatialBlock):
    """Mix each sensor with those up to `hops` links downstream (Pf) and upstream (Pb).

    out = Linear([x, Pf x, ..., Pf^hops x, Pb x, ..., Pb^hops x])
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.hops = spec.settings.hops
        self.mix = JoinedLinear((2 * self.hops + 1) * in_channels, out_channels, spec.bias)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        walks = [*powers(graph.downstream, x, self.hops), *powers(graph.upstream, x, self.hops)]
        return self.mix([x, *walks])


def powers(step: Callable[[Tensor], Tensor], x: Tensor, hops: int) -> Iterator[Tensor]:
    for _ in range(hops):
        x = step(x)
        yield x
