"""A graph that is learned with the forecast."""

import torch
from torch import Tensor, nn


class AdaptiveAdjacency(nn.Module):
    """Graph WaveNet's softmax(ReLU(E1 E2^T)). Row j holds the weights of the links into j."""

    def __init__(self, sensors: int, rank: int) -> None:
        super().__init__()
        self.as_target = nn.Parameter(torch.randn(sensors, rank))
        self.as_source = nn.Parameter(torch.randn(sensors, rank))

    def forward(self, sensors: Tensor) -> Tensor:
        with torch.autocast(sensors.device.type, enabled=False):
            targets = self.as_target.index_select(0, sensors)
            return (targets @ self.as_source.index_select(0, sensors).T).relu().softmax(dim=1)


def dense_product(matrix: Tensor, x: Tensor) -> Tensor:
    """matrix @ x, over the sensors of (sensors, ...)."""
    return (matrix @ x.flatten(1)).view(x.shape)
