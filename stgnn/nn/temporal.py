"""Convolutions along time, for (sensors, batch, time, channels)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class TimeConv(nn.Module):
    """A 1-D convolution as one linear map, so that channels can stay last."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.padding = kernel, stride, padding
        self.linear = nn.Linear(kernel * in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(taps(x, self.kernel, self.stride, self.padding))


class GatedTimeConv(nn.Module):
    """(Conv(x) + x) * sigmoid(Conv(x)), without padding, so time shrinks by `kernel` - 1."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.signal = nn.Linear(kernel * in_channels, out_channels)
        self.opening = nn.Linear(kernel * in_channels, out_channels)
        self.align = Align(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        joined = taps(x, self.kernel)
        signal = self.signal(joined)
        residual = self.align(x[:, :, self.kernel - 1 :]).to(signal.dtype)
        return (signal + residual) * self.opening(joined).sigmoid_()


class Align(nn.Module):
    """Match channels: a linear map to shrink, and zeros to grow."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.extra = max(0, out_channels - in_channels)
        shrinks = in_channels > out_channels
        self.shrink = nn.Linear(in_channels, out_channels) if shrinks else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return pad(x, (0, self.extra)) if self.extra else self.shrink(x)


def taps(x: Tensor, kernel: int, stride: int = 1, padding: int = 0) -> Tensor:
    """Each run of `kernel` steps, joined along the channels, oldest first.

    Strides count back from the newest run.
    """
    if padding:
        x = pad(x, (0, 0, padding, padding))
    steps = torch.arange((x.shape[2] - kernel) % stride, x.shape[2]).unfold(0, kernel, stride)
    return x.index_select(2, steps.flatten()).view(*x.shape[:2], len(steps), -1)
