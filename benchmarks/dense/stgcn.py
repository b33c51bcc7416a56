import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, pad

from benchmarks.dense.matrices import polynomials


class GatedConv(nn.Conv2d):
    def __init__(self, in_channels: int, out_channels: int, kernel: int) -> None:
        super().__init__(in_channels, 2 * out_channels, (1, kernel))

    def forward(self, x: Tensor) -> Tensor:
        signal, opening = super().forward(x).chunk(2, 1)
        residual = pad(x[..., -signal.shape[-1] :], (0, 0, 0, 0, 0, signal.shape[1] - x.shape[1]))
        return (signal + residual) * opening.sigmoid()


class Norm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.transpose(1, 3)).transpose(1, 3)


class Sandwich(nn.Module):
    def __init__(self, in_channels: int, adjacency: Tensor) -> None:
        super().__init__()
        self.matrices = polynomials(adjacency)[1:]
        self.before, self.after = GatedConv(in_channels, 64, 3), GatedConv(16, 64, 3)
        self.shrink, self.mix = nn.Conv2d(64, 16, 1), nn.Conv2d(48, 16, 1)
        self.norm = Norm([len(adjacency), 64])

    def forward(self, x: Tensor) -> Tensor:
        x = self.shrink(self.before(x))
        terms = [x, *(torch.einsum("vw,bcwt->bcvt", matrix, x) for matrix in self.matrices)]
        x = (self.mix(torch.cat(terms, 1)) + x).relu()
        return dropout(self.norm(self.after(x)), 0.5, self.training)


class DenseSTGCN(nn.Module):
    channels = 1

    def __init__(self, adjacency: Tensor, horizon: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Sandwich(1, adjacency), Sandwich(64, adjacency))
        self.collapse, self.norm = GatedConv(64, 128, 4), Norm([len(adjacency), 128])
        self.hidden, self.out = nn.Conv2d(128, 128, 1), nn.Conv2d(128, horizon, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.hidden(self.norm(self.collapse(self.layers(x)))).relu()).squeeze(-1)
