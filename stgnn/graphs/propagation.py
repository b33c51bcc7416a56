"""The primitives that move features along links. How they are computed is chosen only here.

DGL's wheels have no GPU code, so each use of DGL on features has a torch form for other devices.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from stgnn.graphs.backend import DGLGraph, dgl

NATIVE_DEVICES = {"cpu"}
"""Those that have kernels for what is otherwise done by gathering and scattering."""


class Operator:
    """A sparse matrix: `operator(x)[j]` sums `weight * x[i]` over the links i -> j."""

    def __init__(self, source: Tensor, target: Tensor, weight: Tensor, sensors: int) -> None:
        self.source, self.target, self.weight, self.size = source, target, weight, sensors
        self._copies: dict[torch.device, Operator] = {}

    def __call__(self, x: Tensor, scale: Tensor | float | None = None) -> Tensor:
        """Apply to (sensors, ...). `scale` multiplies each link's weight, and may be learned."""
        links = self.on(x.device)
        weight = links.weight if scale is None else links.weight * scale
        if torch.is_grad_enabled():
            return _Product.apply(x, weight, links)
        return links._times(weight, x)

    @cached_property
    def graph(self) -> DGLGraph:
        return dgl.graph((self.source, self.target), num_nodes=self.size)

    @cached_property
    def transposed(self) -> "Operator":
        transposed = Operator(self.target, self.source, self.weight, self.size)
        transposed.graph = self.graph.reverse()
        return transposed

    def on(self, device: torch.device) -> "Operator":
        """The operator with its tensors on a device. They are moved once."""
        if device == self.weight.device:
            return self
        if device not in self._copies:
            source, target = self.source.to(device), self.target.to(device)
            self._copies[device] = Operator(source, target, self.weight.to(device), self.size)
            self._copies[device].graph = self.graph
        return self._copies[device]

    def averaging(self) -> "Operator":
        """The same links, weighted to sum to 1 at each sensor that has any coming in."""
        total = dgl.ops.copy_e_sum(self.graph, self.weight)
        return Operator(self.source, self.target, self.weight / total[self.target], self.size)

    def where(self, keep: Tensor) -> "Operator":
        return Operator(self.source[keep], self.target[keep], self.weight[keep], self.size)

    @cached_property
    def _rows(self) -> list[Tensor]:
        """Compressed sparse rows: their offsets, and the source and the link of each entry."""
        return [part.to(self.weight.device) for part in self.graph.adj_tensors("csc")]

    def _times(self, weight: Tensor, x: Tensor) -> Tensor:
        offsets, sources, links = self._rows
        rows = x.detach().reshape(len(x), -1)
        weight = weight.detach().index_select(0, links).to(x.dtype)
        # embedding_bag is a sparse product, several times faster than DGL's or torch.sparse.
        sums, *_ = torch.embedding_bag(
            rows, sources, offsets, per_sample_weights=weight, include_last_offset=True
        )
        return sums.view(x.shape)

    def _dots(self, sent: Tensor, received: Tensor) -> Tensor:
        """sent[i] . received[j] for each link i -> j."""
        sent, received = sent.flatten(1).contiguous(), received.flatten(1).contiguous()
        if sent.device.type not in NATIVE_DEVICES:
            return (sent[self.source] * received[self.target]).sum(1, dtype=torch.float32)
        # The gradient of embedding_bag's weights is several times faster than DGL's u_dot_v.
        return torch.ops.aten._embedding_bag_per_sample_weights_backward(
            received, sent, self.source, self._rows[0], self.target, mode=0
        )


class _Product(torch.autograd.Function):
    """Its gradient is the product on the reversed links, which embedding_bag cannot know."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, links: Operator) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(weight, x if weight.requires_grad else None)
        return links._times(weight, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (weight, x), gradient = ctx.saved_tensors, gradient.contiguous()
        by_x = ctx.links.transposed._times(weight, gradient) if ctx.needs_input_grad[0] else None
        return by_x, None if x is None else ctx.links._dots(x, gradient), None


def shares(links: Operator, scores: Tensor) -> Tensor:
    """The softmax of scores (links, groups) over the links into each sensor, in float32."""
    scores = scores.float().contiguous()
    if scores.device.type in NATIVE_DEVICES:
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
        if x.device.type in NATIVE_DEVICES:
            return dgl.ops.u_mul_e_sum(links.graph, full, attention).to(x.dtype)
        links = links.on(x.device)
        messages = full.index_select(0, links.source) * attention
        return torch.zeros_like(full).index_add(0, links.target, messages).to(x.dtype)


def dot_scores(links: Operator, sent: Tensor, received: Tensor) -> Tensor:
    """(links, groups): sent[i] . received[j] for i -> j, both (sensors, groups, channels)."""
    with torch.autocast(sent.device.type, enabled=False):
        sent, received = sent.float(), received.float()
        if sent.device.type in NATIVE_DEVICES:
            return dgl.ops.u_dot_v(links.graph, sent, received).squeeze(-1)
        links = links.on(sent.device)
        return (sent.index_select(0, links.source) * received.index_select(0, links.target)).sum(-1)


def largest(links: Operator, x: Tensor) -> Tensor:
    """The maximum of x over the links into each sensor. Every sensor must have one."""
    rows = x.reshape(len(x), -1)
    if x.device.type in NATIVE_DEVICES:
        with torch.autocast(x.device.type, enabled=False):
            return dgl.ops.copy_u_max(links.graph, rows.float()).to(x.dtype).view(x.shape)
    links = links.on(x.device)
    sent = rows.index_select(0, links.source)
    places = links.target[:, None].expand_as(sent)
    most = torch.zeros_like(rows).scatter_reduce(0, places, sent, "amax", include_self=False)
    return most.view(x.shape)
