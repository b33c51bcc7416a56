import torch
from torch import Tensor, nn

from benchmarks.dense.matrices import walks


class Layer(nn.Module):
    def __init__(self, in_channels: int, subsets: Tensor) -> None:
        super().__init__()
        self.subsets, self.importance = subsets, nn.Parameter(torch.ones_like(subsets))
        self.maps = nn.Conv2d(in_channels, 3 * 64, 1)
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Conv2d(64, 64, (1, 3), padding=(0, 1)),
            nn.BatchNorm2d(64),
            nn.Dropout(0.1),
        )

    def forward(self, x: Tensor) -> Tensor:
        mapped = self.maps(x).unflatten(1, (3, 64))
        mixed = torch.einsum("svw,bscwt->bcvt", self.subsets * self.importance, mapped)
        mixed = self.temporal(mixed.contiguous())
        return (mixed + x if mixed.shape == x.shape else mixed).relu()


class DensePartitionedSTGCN(nn.Module):
    channels = 2

    def __init__(self, adjacency: Tensor, horizon: int) -> None:
        super().__init__()
        identity = torch.eye(len(adjacency))
        subsets = torch.stack([identity, *walks(adjacency * (1 - identity))[::-1]])
        self.input_norm = nn.BatchNorm1d(2 * len(adjacency))
        self.layers = nn.Sequential(*(Layer(width, subsets) for width in (2, 64, 64, 64)))
        self.hidden, self.out = nn.Conv2d(64, 256, (1, 12)), nn.Conv2d(256, horizon, 1)

    def forward(self, x: Tensor) -> Tensor:
        by_sensor = x.transpose(1, 2)
        x = self.input_norm(by_sensor.flatten(1, 2)).view(by_sensor.shape).transpose(1, 2)
        return self.out(self.hidden(self.layers(x.contiguous())).relu()).squeeze(-1)
