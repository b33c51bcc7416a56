import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from stgnn.graphs.builders import Links
from stgnn.graphs.graph import Graph
from stgnn.graphs.propagation import Operator, attend, dot_scores, largest, shares
from stgnn.nn.layers import JoinedLinear, Linear
from stgnn.nn.link_weights import WeighsLinks, as_links
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, SpatialBlock


class GatedAttention(SpatialBlock, WeighsLinks):
    """GaAN (Zhang et al., 2018): dot-product attention, with a gate on each head of each sensor.

    head_i = sum over i and its neighbours j of softmax_j(Q x_i . K z_j + log w_ij) LeakyReLU(V z_j)
    gate_i = sigmoid(Linear([x_i, max of Linear(z_j), mean of the neighbours' z_j]))
    out_i  = Linear([x_i, gate_i * head_i])

    z is x, or its last `sent` channels.
    """

    weighs_by = "attention"

    def __init__(
        self, in_channels: int, out_channels: int, spec: BlockSpec, sent: int | None = None
    ) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.sent, self.heads = sent or in_channels, spec.settings.heads
        width = spec.settings.head_width
        self.query = Linear(in_channels, self.heads * width)
        # A bias here would add the same to all of a sensor's scores.
        self.key = Linear(self.sent, self.heads * width, bias=False)
        self.value = Linear(self.sent, self.heads * width)
        self.pooled = Linear(self.sent, width)
        self.gate = JoinedLinear(in_channels + width + self.sent, self.heads)
        self.mix = JoinedLinear(in_channels + self.heads * width, out_channels, spec.bias)

    @classmethod
    def extra_values(cls, settings: BlockSettings, channels: int, links: float) -> float:
        return settings.heads * (16 * links + 8 * settings.head_width)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        links, z = graph.around.on(x.device), x[..., -self.sent :]
        values = self._by_head(leaky_relu(self.value(z), 0.1))
        heads = attend(links, self._scores(links, x), values).view(*x.shape[:-1], self.heads, -1)
        gates = self.gate([x, largest(links, self.pooled(z)), graph.neighbours(z.contiguous())])
        return self.mix([x, (torch.sigmoid(gates)[..., None] * heads).flatten(-2)])

    def weighed_links(self, graph: Graph, x: Tensor) -> Links:
        links = graph.around.on(x.device)
        return as_links(links.source, links.target, shares(links, self._scores(links, x)).mean(1))

    def _scores(self, links: Operator, x: Tensor) -> Tensor:
        keys, queries = self._by_head(self.key(x[..., -self.sent :])), self._by_head(self.query(x))
        return dot_scores(links, keys, queries) + links.weight.log()[:, None]

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).flatten(1, -2)
