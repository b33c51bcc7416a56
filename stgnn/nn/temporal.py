"""Convolutions along time, for (sensors, batch, time, channels)."""

import numpy as np
import torch
from torch import Tensor, nn

from stgnn.graphs.graph import GraphSequence
from stgnn.nn.activations import gated_linear, gated_tanh
from stgnn.nn.layers import Linear
from stgnn.nn.products import time_convolution


class TimeConv(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, kernel: int, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__()
        self.stride, self.padding = stride, padding
        self.linear = nn.Linear(kernel * in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.linear.weight, self.linear.bias
        return time_convolution(x, weight, bias, stride=self.stride, padding=self.padding)


class TanhGate(nn.Module):
    """tanh(Conv(x)) * sigmoid(Conv(x)), on pairs of steps."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.signal = nn.Linear(2 * channels, channels)
        self.opening = nn.Linear(2 * channels, channels)

    def forward(self, x: Tensor, stride: int, dilation: int) -> Tensor:
        weight = torch.cat([-2 * self.signal.weight, self.opening.weight])
        bias = torch.cat([-2 * self.signal.bias, self.opening.bias])
        return gated_tanh(time_convolution(x, weight, bias, stride=stride, dilation=dilation))


class GatedTimeConv(nn.Module):
    """(Conv(x) + x) * sigmoid(Conv(x)), without padding, so time shrinks by `kernel` - 1."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int) -> None:
        super().__init__()
        self.signal = nn.Linear(kernel * in_channels, out_channels)
        self.opening = nn.Linear(kernel * in_channels, out_channels)
        self.align = Align(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        # The residual is a linear map of the newest step, so it joins the kernel at no cost.
        residual, shift = self.align.as_linear(x.device)
        residual = nn.functional.pad(residual, (self.signal.in_features - x.shape[3], 0))
        weight = torch.cat([self.signal.weight + residual, self.opening.weight])
        bias = torch.cat([self.signal.bias + shift, self.opening.bias])
        return gated_linear(time_convolution(x, weight, bias))


class Align(nn.Module):
    """Match channels: a linear map to shrink, and zeros to grow."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.shape = out_channels, in_channels
        self.shrink = Linear(in_channels, out_channels) if in_channels > out_channels else None

    def forward(self, x: Tensor) -> Tensor:
        if self.shrink:
            return self.shrink(x)
        extra = self.shape[0] - self.shape[1]
        return nn.functional.pad(x, (0, extra)) if extra else x

    def as_linear(self, device: torch.device) -> tuple[Tensor, Tensor | float]:
        """Its weight and bias."""
        if self.shrink:
            return self.shrink.weight, self.shrink.bias
        return torch.eye(*self.shape, device=device), 0.0


def as_one_run(x: Tensor, graphs: GraphSequence) -> tuple[Tensor, GraphSequence] | None:
    """One long window, if each window of the batch is the one before, moved on by a step.

    Causal convolutions without padding then compute each step once for all the windows.
    """
    keys = graphs.in_force
    if x.requires_grad or len(keys) == 1 or not np.array_equal(keys[1:, :-1], keys[:-1, 1:]):
        return None
    if not torch.equal(x[:, 1:, :-1], x[:, :-1, 1:]):
        return None
    in_force = np.r_[keys[0, :-1], keys[:, -1]][None]
    run = torch.cat([x[:, 0, :-1], x[:, :, -1]], dim=1)[:, None]
    return run, GraphSequence(graphs.snapshots, in_force, graphs.sensors)
