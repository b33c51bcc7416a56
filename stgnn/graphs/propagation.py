"""The primitives that move features along links. How they are computed is chosen only here."""

from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from stgnn.graphs.backend import DGLGraph, dgl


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
            per_sample_weights=weight.detach()[self.edges].to(x.dtype),
            include_last_offset=True,
        ).view(x.shape)


class Operator:
    """A sparse matrix: `operator(x)[j]` sums `weight * x[i]` over the links i -> j."""

    def __init__(self, source: Tensor, target: Tensor, weight: Tensor, sensors: int) -> None:
        self.source, self.target, self.weight = source, target, weight
        self.graph = dgl.graph((source, target), num_nodes=sensors)

    def __call__(self, x: Tensor, scale: Tensor | None = None) -> Tensor:
        """Apply to (sensors, ...). `scale` multiplies each link's weight, and may be learned."""
        return _Product.apply(x, self.weight if scale is None else self.weight * scale, self)

    def averaging(self) -> "Operator":
        """The same links, weighted to sum to 1 at each sensor that has any coming in."""
        total = dgl.ops.copy_e_sum(self.graph, self.weight)
        return Operator(self.source, self.target, self.weight / total[self.target], len(total))

    def where(self, keep: Tensor) -> "Operator":
        sensors = self.graph.num_nodes()
        return Operator(self.source[keep], self.target[keep], self.weight[keep], sensors)

    @cached_property
    def _incoming(self) -> _Rows:
        return _Rows(*self.graph.adj_tensors("csc"))

    @cached_property
    def _outgoing(self) -> _Rows:
        return _Rows(*self.graph.adj_tensors("csr"))


class _Product(torch.autograd.Function):
    """Its gradient is the product on the reversed links, which embedding_bag cannot know."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, operator: Operator) -> Tensor:
        ctx.operator = operator
        ctx.save_for_backward(weight, x if weight.requires_grad else None)
        return operator._incoming.times(weight, x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        weight, x = ctx.saved_tensors
        by_weight = None
        if x is not None:
            sent, received = x.flatten(1).float(), gradient.flatten(1).float()
            by_weight = dgl.ops.u_dot_v(ctx.operator.graph, sent, received).squeeze(1)
        return ctx.operator._outgoing.times(weight, gradient), by_weight, None


def shares(graph: DGLGraph, scores: Tensor) -> Tensor:
    """The softmax of scores (links, groups) over the links into each sensor."""
    return dgl.ops.edge_softmax(graph, scores.float().contiguous())


def attend(graph: DGLGraph, scores: Tensor, x: Tensor) -> Tensor:
    """Average x (sensors, groups, channels) by the softmax of scores (links, groups) at targets."""
    # DGL does not follow autocast, and is slower in bfloat16.
    with torch.autocast(x.device.type, enabled=False):
        attention = shares(graph, scores)
        return dgl.ops.u_mul_e_sum(graph, x.float(), attention.unsqueeze(-1)).to(x.dtype)
