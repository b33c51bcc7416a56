from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.nn.activations import tanh
from stgnn.nn.layers import JoinedLinear, Linear
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, SpatialBlock


class GatedGraphConv(SpatialBlock):
    """The gated graph network (Li et al., 2016): `hops` rounds of messages into one GRU.

    h = Linear(x),  then in each round  h = GRU([Pf h, Pb h], h)
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.hops = spec.settings.hops
        self.start = Linear(in_channels, out_channels, spec.bias)
        self.gates = JoinedLinear(3 * out_channels, 2 * out_channels)
        self.candidate = JoinedLinear(3 * out_channels, out_channels)

    @classmethod
    def extra_values(cls, settings: BlockSettings, channels: int, links: float) -> float:
        return 5 * settings.hops * channels

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        state = self.start(x)
        for _ in range(self.hops):
            messages = graph.downstream(state), graph.upstream(state)
            reset, update = self.gates([*messages, state]).sigmoid().chunk(2, dim=-1)
            state = state.lerp(tanh(self.candidate([*messages, reset * state])), update)
        return state
