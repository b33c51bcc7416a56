import torch
from torch import Tensor, nn

from stgnn.graphs.backend import DGLGraph, dgl
from stgnn.graphs.graph import Graph
from stgnn.graphs.propagation import Operator
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock

RELATIONS = "upstream", "downstream"


class RelationalConv(SpatialBlock):
    """Structural-RNN's edge features. Each type of link fills its own part of the output.

    out_i = [Linear_r(sum over links j -> i of type r of w_ji [x_j, x_i]) for each type r]
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        widths = [len(part) for part in torch.arange(out_channels).chunk(len(RELATIONS))]
        self.maps = nn.ModuleList(JoinedLinear(2 * in_channels, it, spec.bias) for it in widths)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        ones = x.new_ones(len(x), *[1] * (x.dim() - 1))
        relations = zip(self.maps, graph.derived(_relations), strict=False)
        return torch.cat([mix([links(x), links(ones) * x]) for mix, links in relations], dim=-1)


def heterograph(graph: Graph) -> DGLGraph:
    """One type of node, and a type of link for what each sensor hears from either direction."""
    links = graph.looped.where(graph.looped.source != graph.looped.target)
    ends = (links.source, links.target), (links.target, links.source)
    typed = {("sensor", name, "sensor"): it for name, it in zip(RELATIONS, ends, strict=True)}
    snapshot = dgl.heterograph(typed, {"sensor": graph.size})
    snapshot.edata["weight"] = dict.fromkeys(typed, links.weight)
    return snapshot


def _relations(graph: Graph) -> list[Operator]:
    typed = heterograph(graph)
    return [
        Operator(*typed.edges(etype=name), typed.edges[name].data["weight"], graph.size)  # type: ignore[call-arg]
        for name in RELATIONS
    ]
