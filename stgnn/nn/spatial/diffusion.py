from collections.abc import Callable, Iterator

from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.graphs.propagation import Operator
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
        forward, backward = graph.downstream, graph.upstream
        return self.mix.of_terms(
            x,
            lambda x: self._walks(x, forward, backward),
            lambda x: self._walks(x, forward.transposed, backward.transposed),
        )

    def _walks(self, x: Tensor, one: Operator, other: Operator) -> list[Tensor]:
        return [x, *powers(one, x, self.hops), *powers(other, x, self.hops)]


def powers(step: Callable[[Tensor], Tensor], x: Tensor, hops: int) -> Iterator[Tensor]:
    for _ in range(hops):
        x = step(x)
        yield x
