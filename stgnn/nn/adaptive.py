"""A graph that is learned with the forecast."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stgnn.graphs.builders import Links
from stgnn.graphs.partitions import regions
from stgnn.nn.link_weights import as_links
from stgnn.nn.products import linear, matrix_times
from stgnn.nn.spatial.block import BlockSpec


@dataclass(frozen=True)
class LearnedLinks:
    """A dense matrix among the sensors of each region."""

    weights: Tensor
    """(region, to, from). Spare seats send nothing."""
    seated: Tensor | None = None
    """(region, seat): the sensor in each. Unset, one region holds all the sensors in order."""
    seats: Tensor | None = None
    """The seat of each sensor, counted across the regions."""

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        """Linear([A x, A A x, ...]) on (sensors, ..., channels), as A (x W1 + A (x W2 + ...))."""
        if self.seated is not None:
            x = x.index_select(0, self.seated.flatten())
        *nearer, furthest = weight.split(x.shape[-1], dim=1)
        mixed = self._times(linear(x, furthest))
        for part in reversed(nearer):
            mixed = self._times(linear(x, part).add_(mixed))
        return mixed if self.seats is None else mixed.index_select(0, self.seats)

    def _times(self, x: Tensor) -> Tensor:
        if len(self.weights) == 1:
            return matrix_times(self.weights[0], x.flatten(1)).view(x.shape)
        return (self.weights @ x.view(*self.weights.shape[:2], -1)).view(x.shape)

    def heaviest(self, neighbours: int) -> Links:
        """Up to `neighbours` links into each sensor."""
        size = self.weights.shape[1]
        weight, seat = self.weights.flatten(0, 1).topk(min(neighbours, size))
        if self.seated is not None and self.seats is not None:
            weight, seat = weight[self.seats], seat[self.seats]
            seat = self.seated[self.seats // size].gather(1, seat)
        target = torch.arange(len(seat))[:, None].expand_as(seat)
        links = as_links(seat.flatten(), target.flatten(), weight.flatten())
        return links.where(links.weight > 0)


class AdaptiveAdjacency(nn.Module):
    """Graph WaveNet's softmax(ReLU(E1 E2^T)). Row j holds the weights of the links into j.

    With `region`, the given graph is cut into parts of about that many sensors, and the softmax
    runs within each. Time and memory then grow in step with the sensors, and a sensor hears the
    same others in a cluster as in the whole network.
    """

    regions: Tensor

    def __init__(self, spec: BlockSpec, rank: int, region: int | None = None) -> None:
        super().__init__()
        self.spec, self.region = spec, region
        self.as_target = nn.Parameter(torch.randn(len(spec.sensors), rank))
        self.as_source = nn.Parameter(torch.randn(len(spec.sensors), rank))
        # A stored model brings its own. They are cut on first use, if any sensor has none.
        self.register_buffer("regions", torch.full((len(spec.sensors),), -1) if region else None)

    def forward(self, sensors: Tensor) -> LearnedLinks:
        """Among some of the model's sensors."""
        device = self.as_target.device
        targets = self.as_target.index_select(0, sensors.to(device))
        sources = self.as_source.index_select(0, sensors.to(device))
        with torch.autocast(device.type, enabled=False):
            if not self.region:
                return LearnedLinks((targets @ sources.T).relu().softmax(dim=1)[None])
            if self.regions.min() < 0:
                self.regions.copy_(regions(self.spec.graph(), self.region))
            seated, seats = (it.to(device) for it in _seat(self.regions.cpu()[sensors.cpu()]))
            spare, seated = seated < 0, seated.clamp(min=0)
            scores = (targets[seated] @ sources[seated].mT).relu()
            weights = scores.masked_fill(spare[:, None], -torch.inf).softmax(dim=2)
            return LearnedLinks(weights, seated, seats)


def _seat(region: Tensor) -> tuple[Tensor, Tensor]:
    """The sensor in each seat of each region, or -1, and the seat of each sensor."""
    sizes, order = region.unique(return_counts=True)[1], region.argsort(stable=True)
    taken = torch.arange(int(sizes.max())) < sizes[:, None]
    seated = torch.full(taken.shape, -1).masked_scatter(taken, order)
    return seated, taken.flatten().nonzero().flatten()[order.argsort()]
