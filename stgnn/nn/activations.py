"""Activations through the sigmoid, which a CPU computes several times faster than tanh."""

from typing import Any

import torch
from torch import Tensor, nn

VECTORISED_RUN = 64
"""On shorter runs of memory, the sigmoid takes bfloat16 values one at a time."""


def tanh(x: Tensor) -> Tensor:
    return _Tanh.apply(x) if x.is_cpu and x.dtype == torch.float32 else x.tanh()


def gated_linear(x: Tensor) -> Tensor:
    """a * sigmoid(b), from [a, b] joined along the channels."""
    if x.dtype == torch.float32 or x.shape[-1] >= 2 * VECTORISED_RUN:
        return nn.functional.glu(x)
    signal, opening = x.chunk(2, dim=-1)
    return signal * opening.clone(memory_format=torch.contiguous_format).sigmoid_()


def gated_tanh(x: Tensor) -> Tensor:
    """tanh(a) * sigmoid(b), from [-2 a, b] joined along the channels. It overwrites x."""
    return _Gate.apply(x.sigmoid_())


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(out := (2 * x).sigmoid_().mul_(2).sub_(1))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


class _Gate(torch.autograd.Function):
    """(1 - 2 p) q from [p, q], in fewer passes over memory than autograd would make."""

    @staticmethod
    def forward(ctx: Any, both: Tensor) -> Tensor:
        ctx.save_for_backward(both)
        p, q = both.chunk(2, dim=-1)
        return torch.addcmul(q, p, q, value=-2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (both,) = ctx.saved_tensors
        (p, q), by_both = both.chunk(2, dim=-1), torch.empty_like(both)
        by_p, by_q = by_both.chunk(2, dim=-1)
        torch.mul(-2 * gradient, q, out=by_p)
        torch.addcmul(gradient, gradient, p, value=-2, out=by_q)
        return by_both
