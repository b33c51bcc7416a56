"""Dense operators from an adjacency matrix."""

import torch
from torch import Tensor


def walks(adjacency: Tensor) -> list[Tensor]:
    """The weighted mean downstream, and upstream."""
    return [links / links.sum(1, keepdim=True).clamp(1e-12) for links in (adjacency, adjacency.T)]


def polynomials(adjacency: Tensor) -> Tensor:
    """The first three Chebyshev polynomials of the scaled Laplacian."""
    identity = torch.eye(len(adjacency))
    links = torch.maximum(adjacency, adjacency.T) * (1 - identity)
    root = links.sum(1).clamp(1e-12).rsqrt()
    laplacian = identity - root[:, None] * links * root
    scaled = 2 * laplacian / torch.linalg.eigvalsh(laplacian)[-1] - identity
    return torch.stack([identity, scaled, 2 * scaled @ scaled - identity])
