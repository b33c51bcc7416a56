from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from stgnn.errors import StgnnError
from stgnn.graphs.builders import Links
from stgnn.graphs.graph import Graph
from stgnn.graphs.partitions import partition
from stgnn.graphs.propagation import Operator
from stgnn.nn.link_weights import WeighsLinks, as_links
from stgnn.nn.products import linear
from stgnn.nn.recomputing import recomputed_in_pieces
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class PartitionConv(SpatialBlock):
    """ST-GCN's convolution: a linear map for each subset A_s of the neighbourhood.

    out = sum over s of (A_s * M_s) Linear_s(x)

    M_s is a learned importance for each link.
    """

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        settings = spec.settings
        if settings.centre is not None and settings.centre not in spec.sensors:
            raise StgnnError(f'The centre "{settings.centre}" is not a sensor of the network.')
        centre = None if settings.centre is None else spec.sensors.index(settings.centre)
        self.options = settings.partition, settings.hops, centre
        subsets = partition(seen := spec.graph(), *self.options)
        self.biased = spec.bias
        self.maps: Any = nn.ModuleList(
            nn.Linear(in_channels, out_channels, spec.bias) for _ in subsets
        )
        self.importance = nn.ModuleList(LinkImportance(seen, subset) for subset in subsets)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        subsets = graph.derived(partition, *self.options)
        weighed = [
            partial(subset, scale=weigh(graph, subset))
            for subset, weigh in zip(subsets, self.importance, strict=True)
        ]
        weight = torch.cat([each.weight for each in self.maps], dim=1)

        def mix(x: Tensor) -> Tensor:
            return linear(torch.cat([subset(x) for subset in weighed], dim=-1), weight)

        mixed = recomputed_in_pieces(mix, x)
        if not self.biased:
            return mixed
        # Each bias is propagated too, so a sensor gets it by the total weight of its links.
        totals = torch.cat([subset(weight.new_ones(len(x), 1)) for subset in weighed], dim=1)
        bias = totals @ torch.stack([each.bias for each in self.maps])
        return mixed.add_(bias.view(len(x), *[1] * (x.dim() - 2), -1))


class LinkImportance(WeighsLinks):
    """A factor for each pair of sensors seen in training, and 1 for any other pair."""

    weighs_by = "importance"

    def __init__(self, graph: Graph, seen: Operator) -> None:
        super().__init__()
        self.pairs = torch.cat([_pairs(graph, seen).sort().values, torch.tensor([2**62])])
        # Held as the difference from 1, which is then where weight decay pulls it.
        self.change = nn.Parameter(torch.zeros(len(self.pairs) - 1))

    def forward(self, graph: Graph, links: Operator) -> Tensor:
        pairs = _pairs(graph, links)
        place = torch.searchsorted(self.pairs, pairs)
        place = place.where(self.pairs[place] == pairs, len(self.change)).to(self.change.device)
        return 1 + nn.functional.pad(self.change, (0, 1)).index_select(0, place)

    def weighed_links(self, graph: Graph, links: Operator) -> Links:
        return as_links(links.source, links.target, self.forward(graph, links))


def _pairs(graph: Graph, links: Operator) -> Tensor:
    """A number for each link, the same in a cluster as in the whole graph."""
    return graph.sensors[links.source] * graph.whole.size + graph.sensors[links.target]
