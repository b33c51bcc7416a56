"""Getting the most from the processor or the GPU."""

import os
from contextlib import AbstractContextManager
from functools import cache

import torch

from stgnn.errors import StgnnError, unknown

CPU, DEVICES = torch.device("cpu"), ("auto", "cpu", "cuda")


def choose_device(name: str) -> torch.device:
    """Under torchrun, each process gets a GPU of its own."""
    if name not in DEVICES:
        raise unknown("device", name, DEVICES)
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if name != "cpu" and (found := torch.cuda.device_count()) >= processes:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        return device
    if name == "cuda":
        raise StgnnError(
            f"--device cuda needs a GPU for each process, and torch {torch.__version__} finds "
            f"{found}. Install a CUDA build of torch, or use --device cpu."
        )
    return CPU


def training_precision(
    precision: str, device: torch.device = CPU
) -> AbstractContextManager[object]:
    """Autocast to bfloat16 if asked, or on `auto` where it is faster than float32."""
    enabled = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


@cache
def has_bfloat16(device: torch.device = CPU) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
