"""Small layers for tensors whose channels come last."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stgnn.nn.products import joined, linear, pieces_in, shaped, weight_gradient

Terms = Callable[[Tensor], Sequence[Tensor]]
"""Gives some products of x with fixed matrices over the sensors."""

MASK_OFFSETS = 2**20


class Linear(nn.Linear):
    """`nn.Linear` on a faster kernel."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class JoinedLinear(nn.Linear):
    """A linear map of several tensors, as if they were joined along their channels."""

    def forward(self, parts: Sequence[Tensor]) -> Tensor:  # type: ignore[override]
        return linear(torch.cat(list(parts), dim=-1), self.weight, self.bias)

    def of_terms(self, x: Tensor, terms: Terms, transposed: Terms) -> Tensor:
        """`self(terms(x))`, keeping only x for the backward pass where that is no more work."""
        if not x.requires_grad or self.out_features > x.shape[-1]:
            return self(terms(x))
        return _OfTerms.apply(x, self.weight, self.bias, terms, transposed)


class _OfTerms(torch.autograd.Function):
    """Maps of sensors and of channels commute, so the gradient can be propagated in place of x."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, terms: Terms, transposed: Terms
    ) -> Tensor:
        ctx.transposed, ctx.biased = transposed, bias is not None
        ctx.save_for_backward(x, weight)
        pieces = (piece.contiguous() for piece in x.chunk(pieces_in(x), dim=1))
        return joined([linear(torch.cat(list(terms(it)), dim=-1), weight, bias) for it in pieces])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = (saved.to(gradient.dtype) for saved in ctx.saved_tensors)
        backwards = weight.view(len(weight), -1, x.shape[-1]).permute(2, 1, 0).flatten(1)
        by_x, by_weights, pieces = [], [], pieces_in(x)
        for piece, by_out in zip(x.chunk(pieces, 1), gradient.chunk(pieces, 1), strict=True):
            spread = torch.cat(ctx.transposed(by_out.contiguous()), dim=-1)
            by_x.append(linear(spread, backwards))
            by_weights.append(weight_gradient(piece, spread))
        by_weight = reduce(torch.add, by_weights).view(-1, len(weight), x.shape[-1]).transpose(0, 1)
        by_bias = gradient.flatten(0, -2).sum(0) if ctx.biased else None
        return joined(by_x), by_weight.flatten(1), by_bias, None, None


class BatchNorm(nn.BatchNorm1d):
    """Batch norm of the last axis, over all the others."""

    def forward(self, x: Tensor) -> Tensor:
        return shaped(super().forward(x.reshape(-1, x.shape[-1])), *x.shape)


class Dropout(nn.Module):
    """Dropout whose mask is one long random sequence, read from a random place each time.

    Drawing a number for each value would cost as much as a layer, and keeping it as much memory.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        mask = _mask(self.rate, x.dtype, x.device)
        return mask.read(int(torch.randint(MASK_OFFSETS, ())), x.numel()).view(x.shape) * x


class _Mask:
    """An endless sequence, always the same, of which as much is made as has been read."""

    def __init__(self, rate: float, dtype: torch.dtype, device: torch.device) -> None:
        self.rate, self.made = rate, torch.empty(0, dtype=dtype, device=device)

    def read(self, start: int, count: int) -> Tensor:
        if len(made := self.made) < count + MASK_OFFSETS:
            draws = np.random.default_rng(0).random(count + 2 * MASK_OFFSETS, dtype=np.float32)
            self.made = made = torch.from_numpy(draws >= self.rate).to(made).div_(1 - self.rate)
        return made[start : start + count]


_mask = lru_cache(4)(_Mask)


class Residual(nn.Module):
    """x + Linear(Dropout(ReLU(Linear(x))))."""

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        self.change = nn.Sequential(
            Linear(channels, channels), nn.ReLU(), Dropout(dropout), Linear(channels, channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.change(x)
