import torch
from torch import Tensor, nn

from benchmarks.dense.matrices import polynomials


class Attention(nn.Module):
    """From (batch, items, channels, others) to (batch, from, to)."""

    def __init__(self, items: int, channels: int, others: int) -> None:
        super().__init__()
        self.over_others = nn.Parameter(torch.rand(others))
        self.over_channels = nn.Parameter(torch.rand(channels))
        self.to_others = nn.Parameter(nn.init.xavier_uniform_(torch.empty(channels, others)))
        self.bias = nn.Parameter(nn.init.xavier_uniform_(torch.empty(items, items)))
        self.mix = nn.Parameter(nn.init.xavier_uniform_(torch.empty(items, items)))

    def forward(self, x: Tensor) -> Tensor:
        left, right = x @ self.over_others @ self.to_others, self.over_channels @ x
        return (self.mix @ (left @ right.mT + self.bias).sigmoid()).softmax(1)


class Layer(nn.Module):
    def __init__(self, in_channels: int, adjacency: Tensor) -> None:
        super().__init__()
        self.matrices = polynomials(adjacency)
        self.among_steps = Attention(12, in_channels, len(adjacency))
        self.among_sensors = Attention(len(adjacency), in_channels, 12)
        self.mix = nn.Conv2d(3 * in_channels, 64, 1, bias=False)
        self.temporal = nn.Conv2d(64, 64, (1, 3), padding=(0, 1))
        self.residual, self.norm = nn.Conv2d(in_channels, 64, 1), nn.LayerNorm(64)

    def forward(self, x: Tensor) -> Tensor:
        attended = (x.flatten(1, 2) @ self.among_steps(x.permute(0, 3, 1, 2))).view(x.shape)
        attention = self.among_sensors(attended.transpose(1, 2))
        terms = [torch.einsum("bwv,bcwt->bcvt", matrix * attention, x) for matrix in self.matrices]
        x = (self.temporal(self.mix(torch.cat(terms, 1)).relu()) + self.residual(x)).relu()
        return self.norm(x.movedim(1, 3)).movedim(3, 1)


class DenseASTGCN(nn.Module):
    """The recent branch on 12 steps, which is all that most public code has."""

    channels = 1

    def __init__(self, adjacency: Tensor, horizon: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Layer(1, adjacency), Layer(64, adjacency))
        self.out = nn.Conv2d(64, horizon, (1, 12))

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.layers(x)).squeeze(-1)
