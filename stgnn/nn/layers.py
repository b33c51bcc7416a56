"""Small layers for tensors whose channels come last."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class JoinedLinear(nn.Linear):
    """A linear map of several tensors, as if they were joined along their channels."""

    def forward(self, parts: Sequence[Tensor]) -> Tensor:  # type: ignore[override]
        return super().forward(torch.cat(list(parts), dim=-1))


class BatchNorm(nn.BatchNorm1d):
    """Batch norm of the last axis, over all the others."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.reshape(-1, x.shape[-1])).view(x.shape)


class Dropout(nn.Module):
    """Dropout from random bytes, since drawing a float for each value costs more than a layer.

    The rate is rounded to a multiple of 1/256.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = min(round(rate * 256), 255)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.dropped:
            return x
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: x.numel()].view(x.shape).ge_(self.dropped)
        return x * kept.to(x.dtype).mul_(256 / (256 - self.dropped))


class Residual(nn.Module):
    """x + Linear(Dropout(ReLU(Linear(x))))."""

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        self.change = nn.Sequential(
            nn.Linear(channels, channels),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(channels, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.change(x)
