"""The primitives that move features along links. How they are computed is chosen only here.

DGL's wheels have no GPU code, so each use of DGL on features has a torch form for other devices.
"""

from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from stgnn.graphs.backend import DGLGraph, dgl

DGL_DEVICES = {"cpu"}


class _Rows(NamedTuple):
    """Compressed sparse rows, and the DGL edge id of each entry."""

    offsets: Tensor
    columns: Tensor
    edges: Tensor

    def times(self, weight: Tensor, x: Tensor) -> Tensor:
        # embedding_bag is a sparse product, several times faster than DGL's or torch.sparse.
        return embedding_bag(
            self.columns,
            x.reshape(len(x), -1),
            self.offsets,
            mode="sum",
            per_sample_weights=weight.detach().index_select(0, self.edges).to(x.dtype),
            include_last_offset=True,
        ).view(x.shape)


class Operator:
    """A sparse matrix: `operator(x)[j]` sums `weight * x[i]` over the links i -> j."""

    def __init__(self, source: Tensor, target: Tensor, weight: Tensor, sensors: int) -> None:
        self.source, self.target, self.weight, self.size = source, target, weight, sensors
        self._copies: dict[torch.device, Operator] = {}

    def __call__(self, x: Tensor, scale: Tensor | None = None) -> Tensor:
        """Apply to (sensors, ...). `scale` multiplies each link's weight, and may be learned."""
        links = self.on(x.device)
        return _Product.apply(x, links.weight if scale is None else links.weight * scale, links)

    @cached_property
    def graph(self) -> DGLGraph:
        return dgl.graph((self.source, self.target), num_nodes=self.size)

    def on(self, device: torch.device) -> "Operator":
        """The operator with its tensors on a device. They are moved once."""
        if device == self.weight.device:
            return self
        if device not in self._copies:
            source, target = self.source.to(device), self.target.to(device)
            self._copies[device] = copy = Operator(
                source, target, self.weight.to(device), self.size
            )
            copy.graph = self.graph
        return self._copies[device]

    def averaging(self) -> "Operator":
        """The same links, weighted to sum to 1 at each sensor that has any coming in."""
        total = dgl.ops.copy_e_sum(self.graph, self.weight)
        return Operator(self.source, self.target, self.weight / total[self.target], self.size)

    def where(self, keep: Tensor) -> "Operator":
        return Operator(self.source[keep], self.target[keep], self.weight[keep], self.size)

    @cached_property
    def _incoming(self) -> _Rows:
        return _Rows(*(part.to(self.weight.device) for part in self.graph.adj_tensors("csc")))

    @cached_property
    def _outgoing(self) -> _Rows:
        return _Rows(*(part.to(self.weight.device) for part in self.graph.adj_tensors("csr")))


class _Product(torch.autograd.Function):
    """Its gradient is the product on the reversed links, which embedding_bag cannot know."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, links: Operator) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(weight, x if weight.requires_grad else None)
        return links._incoming.times(weight, x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        weight, x = ctx.saved_tensors
        by_weight = None if x is None else _dots(ctx.links, x.flatten(1), gradient.flatten(1))
        return ctx.links._outgoing.times(weight, gradient), by_weight, None


def _dots(links: Operator, sent: Tensor, received: Tensor) -> Tensor:
    """sent[i] . received[j] for each link i -> j."""
    if sent.device.type in DGL_DEVICES:
        return dgl.ops.u_dot_v(links.graph, sent.float(), received.float()).squeeze(1)
    products = sent.index_select(0, links.source) * received.index_select(0, links.target)
    return products.sum(1, dtype=torch.float32)


def shares(links: Operator, scores: Tensor) -> Tensor:
    """The softmax of scores (links, groups) over the links into each sensor, in float32."""
    scores = scores.float().contiguous()
    if scores.device.type in DGL_DEVICES:
        return dgl.ops.edge_softmax(links.graph, scores)
    target, zeros = links.on(scores.device).target, scores.new_zeros(links.size, scores.shape[1])
    places = target[:, None].expand_as(scores)
    highest = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
    raised = (scores - highest.index_select(0, target)).exp()
    return raised / zeros.index_add(0, target, raised).index_select(0, target)


def attend(links: Operator, scores: Tensor, x: Tensor) -> Tensor:
    """Average x (sensors, groups, channels) by the softmax of scores (links, groups) at targets."""
    # DGL does not follow autocast, and is slower in bfloat16.
    with torch.autocast(x.device.type, enabled=False):
        attention, full = shares(links, scores).unsqueeze(-1), x.float()
        if x.device.type in DGL_DEVICES:
            return dgl.ops.u_mul_e_sum(links.graph, full, attention).to(x.dtype)
        links = links.on(x.device)
        messages = full.index_select(0, links.source) * attention
        return torch.zeros_like(full).index_add(0, links.target, messages).to(x.dtype)
