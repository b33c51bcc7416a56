from torch import Tensor, nn

from stgnn.graphs.geometry import LINK_ATTRIBUTES, link_attributes
from stgnn.graphs.graph import Graph
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, SpatialBlock

HIDDEN = 16


class EdgeConditionedConv(SpatialBlock):
    """ECC (Simonovsky and Komodakis, 2017), MPNN's edge network: attributes give a link its matrix.

    out_i = Linear(x_i) + mean over neighbours j of M(a_ij) x_j

    M is an MLP whose last hidden layer is `filters` wide. So M(a) is a weighted sum of that many
    fixed matrices, and no matrix need be held for each link.
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        filters = spec.settings.filters
        self.weigh = nn.Sequential(
            nn.Linear(LINK_ATTRIBUTES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, filters), nn.Tanh()
        )
        self.mix = JoinedLinear((2 + filters) * in_channels, out_channels, spec.bias)

    @classmethod
    def extra_values(cls, settings: BlockSettings, channels: int, links: float) -> float:
        return 2 * settings.filters * channels

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        scales = self.weigh(graph.derived(link_attributes).to(x.device)).float()
        filtered = [graph.neighbours(x, scale) for scale in scales.T]
        return self.mix([x, graph.neighbours(x), *filtered])
