from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.dense.matrices import polynomials, walks

UNITS = 64
Terms = Callable[[Tensor], Tensor]


class GRU(nn.Module):
    def __init__(self, joined: int, terms: Terms) -> None:
        super().__init__()
        self.terms = terms
        self.gates, self.candidate = nn.Linear(joined, 2 * UNITS), nn.Linear(joined, UNITS)
        nn.init.ones_(self.gates.bias)

    def forward(self, x: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        reset, update = self.gates(self.terms(torch.cat([x, hidden], -1))).sigmoid().chunk(2, -1)
        candidate = self.candidate(self.terms(torch.cat([x, reset * hidden], -1))).tanh()
        return update * hidden + (1 - update) * candidate, memory


class LSTM(nn.Module):
    def __init__(self, joined: int, terms: Terms) -> None:
        super().__init__()
        self.terms, self.gates = terms, nn.Linear(joined, 4 * UNITS)

    def forward(self, x: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        write, keep, show, new = self.gates(self.terms(torch.cat([x, hidden], -1))).chunk(4, -1)
        memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
        return show.sigmoid() * memory.tanh(), memory


class EncoderDecoder(nn.Module):
    channels = 2

    def __init__(self, cell: type[GRU | LSTM], terms: int, horizon: int, *, bias: bool) -> None:
        super().__init__()
        self.horizon = horizon
        self.encoder, self.decoder = (
            nn.ModuleList(cell(terms * (width + UNITS), self.terms) for width in (first, UNITS))
            for first in (2, 1)
        )
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.xavier_uniform_(weight)
        self.out = nn.Linear(UNITS, 1, bias)

    def terms(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        steps = x.permute(3, 2, 0, 1)
        states = [(x.new_zeros(*steps.shape[1:3], UNITS),) * 2] * 2

        def advance(cells: nn.ModuleList, x: Tensor) -> Tensor:
            for layer, cell in enumerate(cells):
                states[layer] = cell(x, *states[layer])
                x = states[layer][0]
            return x

        for step in steps:
            advance(self.encoder, step)
        outputs = [x.new_zeros(*steps.shape[1:3], 1)]
        for _ in range(self.horizon):
            outputs.append(self.out(advance(self.decoder, outputs[-1])))
        return torch.cat(outputs[1:], -1).permute(1, 2, 0)


class DenseDCRNN(EncoderDecoder):
    def __init__(self, adjacency: Tensor, horizon: int) -> None:
        super().__init__(GRU, 5, horizon, bias=False)
        self.supports = walks(adjacency)

    def terms(self, x: Tensor) -> Tensor:
        terms = [x]
        for support in self.supports:
            terms.append(near := times(support, x))
            terms.append(times(support, near))
        return torch.cat(terms, -1)


class DenseGCRN(EncoderDecoder):
    def __init__(self, adjacency: Tensor, horizon: int) -> None:
        super().__init__(LSTM, 3, horizon, bias=True)
        self.matrices = polynomials(adjacency)[1:]

    def terms(self, x: Tensor) -> Tensor:
        return torch.cat([x, *(times(matrix, x) for matrix in self.matrices)], -1)


def times(matrix: Tensor, x: Tensor) -> Tensor:
    return (matrix @ x.flatten(1)).view(x.shape)
