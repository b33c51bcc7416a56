import math

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from stgnn.graphs.builders import Links
from stgnn.graphs.graph import Graph
from stgnn.graphs.propagation import Operator, attend, shares
from stgnn.nn.layers import Linear
from stgnn.nn.link_weights import WeighsLinks, as_links
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, SpatialBlock


class GraphAttention(SpatialBlock, WeighsLinks):
    """Each sensor attends to itself and to the sensors that link to it. The heads are joined.

    z = Linear(x),  out_j = sum over i of softmax_i(LeakyReLU(a . z_i + b . z_j) + log w_ij) z_i

    The link's weight enters before the softmax, so that attention still sums to 1.
    """

    weighs_by = "attention"

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.out_channels, self.heads = out_channels, min(spec.settings.heads, out_channels)
        width = math.ceil(out_channels / self.heads)
        self.project = Linear(in_channels, self.heads * width, spec.bias)
        self.as_source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads, width)))
        self.as_target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads, width)))

    @classmethod
    def extra_values(cls, settings: BlockSettings, channels: int, links: float) -> float:
        return 16 * settings.heads * links

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        links = graph.looped.on(x.device)
        z = self.project(x).unflatten(-1, (self.heads, -1))
        mixed = attend(links, self._scores(links, z), z.flatten(1, -2))
        return mixed.view(*x.shape[:-1], -1)[..., : self.out_channels]

    def weighed_links(self, graph: Graph, x: Tensor) -> Links:
        links = graph.looped.on(x.device)
        scores = self._scores(links, self.project(x).unflatten(-1, (self.heads, -1)))
        return as_links(links.source, links.target, shares(links, scores).mean(1))

    def _scores(self, links: Operator, z: Tensor) -> Tensor:
        sent = (z * self.as_source).sum(-1).flatten(1).index_select(0, links.source)
        received = (z * self.as_target).sum(-1).flatten(1).index_select(0, links.target)
        return leaky_relu(sent + received, 0.2) + links.weight.log()[:, None]
