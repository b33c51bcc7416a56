import torch
from torch import Tensor, nn

from stgnn.graphs.geometry import link_offsets
from stgnn.graphs.graph import Graph
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, SpatialBlock


class MixtureConv(SpatialBlock):
    """MoNet (Monti et al., 2017): learned Gaussians over u, where a neighbour lies.

    out_i = Linear([x_i, m_1, ..., m_filters]),  m_k = mean over j of g_k(u_ij) x_j
    g_k(u) = exp(-|(u - centre_k) / width_k|^2 / 2)
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        filters = spec.settings.filters
        # They start one mean link away, around the compass.
        bearings = 2 * torch.pi * torch.arange(filters) / filters
        self.centres = nn.Parameter(torch.stack([bearings.cos(), bearings.sin()], dim=1))
        self.log_widths = nn.Parameter(torch.zeros(filters, 2))
        self.mix = JoinedLinear((1 + filters) * in_channels, out_channels, spec.bias)

    @classmethod
    def extra_values(cls, settings: BlockSettings, channels: int, links: float) -> float:
        return 2 * settings.filters * channels

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        offsets = graph.derived(link_offsets).to(x.device)
        apart = (offsets - self.centres[:, None]) / self.log_widths.exp()[:, None]
        bells = (-apart.square().sum(-1) / 2).exp()
        return self.mix([x, *(graph.neighbours(x, bell) for bell in bells)])
