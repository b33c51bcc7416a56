"""Groups of named tensors as the one flat mapping that a safetensors file holds."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

Tensors = dict[str, Tensor]


def grouped(**groups: Mapping[str, Any]) -> Tensors:
    """Arrays become tensors, and a value of None is left out."""
    return {
        f"{name}.{key}": (value if torch.is_tensor(value) else torch.tensor(value)).contiguous()
        for name, values in groups.items()
        for key, value in values.items()
        if value is not None
    }


def group(tensors: Tensors, name: str) -> Tensors:
    prefix = f"{name}."
    return {key.removeprefix(prefix): it for key, it in tensors.items() if key.startswith(prefix)}
