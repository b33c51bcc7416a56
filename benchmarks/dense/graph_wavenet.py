import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, pad

from benchmarks.dense.matrices import walks

DILATIONS = [1, 2] * 4


class DenseGraphWaveNet(nn.Module):
    channels = 2

    def __init__(self, adjacency: Tensor, horizon: int) -> None:
        super().__init__()
        self.supports = walks(adjacency)
        self.as_target = nn.Parameter(torch.randn(len(adjacency), 10))
        self.as_source = nn.Parameter(torch.randn(len(adjacency), 10))
        self.start = nn.Conv2d(2, 32, 1)
        self.signals = nn.ModuleList(nn.Conv2d(32, 32, (1, 2), dilation=d) for d in DILATIONS)
        self.openings = nn.ModuleList(nn.Conv2d(32, 32, (1, 2), dilation=d) for d in DILATIONS)
        self.skips = nn.ModuleList(nn.Conv2d(32, 256, 1) for _ in DILATIONS)
        self.mixes = nn.ModuleList(nn.Conv2d(224, 32, 1) for _ in DILATIONS[1:])
        self.norms = nn.ModuleList(nn.BatchNorm2d(32) for _ in DILATIONS[1:])
        self.hidden = nn.Conv2d(256, 512, 1)
        self.out = nn.Conv2d(512, horizon, 1)

    def forward(self, x: Tensor) -> Tensor:
        supports = [*self.supports, (self.as_target @ self.as_source.T).relu().softmax(1)]
        x = self.start(pad(x, (13 - x.shape[-1], 0)))
        skip = x.new_zeros(1)
        for layer in range(len(DILATIONS)):
            gated = self.signals[layer](x).tanh() * self.openings[layer](x).sigmoid()
            skip = self.skips[layer](gated) + skip[..., -gated.shape[-1] :]
            if layer == len(self.mixes):
                break
            terms = [gated]
            for support in supports:
                walk = gated
                for _ in range(2):
                    walk = torch.einsum("vw,bcwt->bcvt", support, walk).contiguous()
                    terms.append(walk)
            mixed = dropout(self.mixes[layer](torch.cat(terms, 1)), 0.3, self.training)
            x = self.norms[layer](mixed + x[..., -mixed.shape[-1] :])
        return self.out(self.hidden(skip.relu()).relu()).squeeze(-1)
