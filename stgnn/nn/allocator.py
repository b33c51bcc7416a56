"""What glibc does with freed memory. With another C library, these do nothing."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@cache
def reuse_freed_memory() -> None:
    """Stop it from handing each large tensor back to the system, only to fault it in again.

    That churn is a third of a training step.
    """
    if GLIBC:
        GLIBC.mallopt(M_MMAP_THRESHOLD, 2**28)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def return_freed_memory() -> None:
    """It often cannot fit an aligned tensor into the gap that one of the same size has left."""
    if GLIBC:
        GLIBC.malloc_trim(0)
