"""Getting the most from the processor."""

import ctypes
import platform
from contextlib import AbstractContextManager
from functools import cache

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def training_precision(precision: str) -> AbstractContextManager[object]:
    """Autocast to bfloat16 if asked, or on `auto` where it is faster than float32."""
    enabled = precision == "bfloat16" or (precision == "auto" and has_bfloat16())
    return torch.autocast("cpu", dtype=torch.bfloat16, enabled=enabled)


@cache
def has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@cache
def reuse_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again.

    That churn is a third of a training step.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**28)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def load_optimisers() -> None:
    """Pay for the seconds of imports behind torch's first optimiser, outside any timed trial."""
    torch.optim.SGD([torch.zeros(1)])
