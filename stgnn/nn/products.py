"""Matrix products, each through the kernel that is fastest for it.

On x86, torch's convolutions run on oneDNN. That is up to twice as fast as its matrix product in
float32, and in the gradient of a weight that many rows share. So a large linear map is run as a
convolution over a view whose channels come last, which copies nothing.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight

HAS_ONEDNN = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))
LEAST_MULTIPLICATIONS = {torch.float32: 2**21, torch.bfloat16: 2**26}
"""Under these, a convolution takes longer to set up than it saves."""
ANY_DILATION = 2, 1
"""Dilating a 1 x 1 kernel changes nothing, but keeps torch on oneDNN with one thread too."""
LEAST_CHANNELS = 8
"""With fewer, it is faster to copy the runs of steps than to convolve them in place."""
LEAST_VALUES_TO_CUT, VALUES_PER_PIECE = 2**21, 2**20


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _suits_onednn(x, weight.shape):
        return functional.linear(x, weight, bias)
    out = _convolve(x.reshape(-1, 1, x.shape[-1]), weight, bias, dilation=ANY_DILATION)
    return shaped(out, *x.shape[:-1], -1)


def time_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    stride: int = 1,
    dilation: int = 1,
    padding: int = 0,
) -> Tensor:
    """A linear map of each run of steps of (sensors, batch, time, channels), joined oldest first.

    Strides count back from the newest run.
    """
    kernel = weight.shape[1] // x.shape[3]
    reach = (kernel - 1) * dilation + 1
    skipped = (x.shape[2] + 2 * padding - reach) % stride
    if skipped and padding:
        x, padding = functional.pad(x, (0, 0, padding, padding)), 0
    x = x[:, :, skipped:]
    if not padding and dilation == 1 and kernel in (stride, x.shape[2]):
        return linear(x.reshape(*x.shape[:2], -1, weight.shape[1]), weight, bias)
    if x.shape[3] < LEAST_CHANNELS:
        runs = functional.pad(x, (0, 0, padding, padding)).unfold(2, reach, stride)
        return linear(runs[..., ::dilation].mT.flatten(3), weight, bias)
    along_time = {"stride": (1, stride), "dilation": (1, dilation), "padding": (0, padding)}
    out = _convolve(x.flatten(0, 1), weight, bias, **along_time)
    return shaped(out, *x.shape[:2], *out.shape[2:])


def weight_gradient(x: Tensor, gradient: Tensor) -> Tensor:
    """Of the weight in `linear(x, weight)`."""
    x, gradient = x.reshape(-1, x.shape[-1]), gradient.reshape(-1, gradient.shape[-1])
    if not _suits_onednn(x, shape := (gradient.shape[1], x.shape[1])):
        return gradient.T @ x
    x, gradient = _image(x[:, None]), _image(gradient[:, None])
    return conv2d_weight(x, (*shape, 1, 1), gradient, dilation=ANY_DILATION).flatten(1)


def matrix_times(matrix: Tensor, x: Tensor) -> Tensor:
    """matrix @ x, for two matrices."""
    if _precision(x) != torch.float32 or not _suits_onednn(x, matrix.shape):
        return matrix @ x
    out = functional.conv2d(x[None, :, None], matrix[:, :, None, None], dilation=ANY_DILATION)
    return out.reshape(len(matrix), -1)


def pieces_in(x: Tensor) -> int:
    """How many runs of windows to cut (sensors, batch, ..., channels) into, to save memory."""
    large = x.is_cpu and x.dim() > 2 and x.numel() >= LEAST_VALUES_TO_CUT
    return -(-x.numel() // VALUES_PER_PIECE) if large else 1


def joined(pieces: list[Tensor]) -> Tensor:
    return torch.cat(pieces, dim=1) if len(pieces) > 1 else pieces[0]


def _precision(x: Tensor) -> torch.dtype:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype


def _suits_onednn(x: Tensor, weight_shape: Sequence[int]) -> bool:
    large = x.numel() * weight_shape[0] >= LEAST_MULTIPLICATIONS.get(_precision(x), torch.inf)
    return HAS_ONEDNN and x.is_cpu and large and min(weight_shape) > 1


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, **options: Any) -> Tensor:
    """Along the middle axis of (rows, time, channels). `options` are those of `conv2d`."""
    kernel = weight.reshape(len(weight), 1, -1, x.shape[2]).permute(0, 3, 1, 2)
    return functional.conv2d(_image(x), kernel, bias, **options).permute(0, 2, 3, 1).contiguous()


def _image(x: Tensor) -> Tensor:
    return x[None].permute(0, 3, 1, 2)


def shaped(fresh: Tensor, *shape: int) -> Tensor:
    """A view that autograd takes for a new tensor, and so is cheap to change in place."""
    return torch.ops.aten._unsafe_view(fresh, shape)
