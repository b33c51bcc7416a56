import torch
from torch import Tensor
from torch.nn.functional import softplus

from stgnn.graphs.graph import Graph
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock
from stgnn.nn.spatial.gcn import GraphConv


class AutoencoderConv(SpatialBlock):
    """The encoder of a graph autoencoder. In training it must also explain the graph's links.

    out = z = GCN(ReLU(GCN(x))),  P(i and j are linked) = sigmoid(z_i . z_j)

    The variational form samples z in training, and adds the KL term to its loss.
    """

    def __init__(
        self, in_channels: int, out_channels: int, spec: BlockSpec, hidden: int | None = None
    ) -> None:
        super().__init__(in_channels, out_channels, spec)
        hidden = hidden or out_channels
        self.variational = spec.settings.variational
        self.reconstruction = spec.settings.reconstruction
        self.first = GraphConv(in_channels, hidden, spec)
        self.second = GraphConv(hidden, out_channels * (1 + self.variational), spec)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        z = self.second(graph, self.first(graph, x).relu())
        divergence: Tensor | float = 0.0
        if self.variational:
            z, spread = z.chunk(2, dim=-1)
            if self.training:
                # Starting narrow keeps the noise from drowning the signal in a short run.
                log_deviation = (spread - 2).clamp(max=4)
                deviation = log_deviation.exp()
                each = (z.square() + deviation.square() - 1) / 2 - log_deviation
                divergence = each.float().sum(-1).mean() / graph.size
                z = z + deviation * torch.randn_like(z)
        if self.training:
            # One position of the batch is a fair sample, and far cheaper than all.
            one = z.reshape(graph.size, -1, z.shape[-1])[:, -1].float()
            self.side_losses.append(self.reconstruction * (link_loss(graph, one) + divergence))
        return z


def link_loss(graph: Graph, z: Tensor) -> Tensor:
    """Cross-entropy of the decoder on the links, and on as many random pairs with no link."""
    linked = graph.derived(_pairs)
    drawn = torch.randint(graph.size**2, linked.shape)
    unlinked = drawn[~torch.isin(drawn, linked) & (drawn % (graph.size + 1) != 0)]

    def logits(pairs: Tensor) -> Tensor:
        pairs = pairs.to(z.device)
        ends = z.index_select(0, pairs // graph.size), z.index_select(0, pairs % graph.size)
        return (ends[0] * ends[1]).sum(-1)

    losses = torch.cat([softplus(-logits(linked)), softplus(logits(unlinked))])
    return losses.sum() / max(1, len(losses))


def _pairs(graph: Graph) -> Tensor:
    one, other = (torch.from_numpy(ends).long() for ends in graph.undirected.nonzero())
    return one * graph.size + other
