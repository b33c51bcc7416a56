"""ASTGCN's attention between all steps and between all sensors of a window."""

import torch
from torch import Tensor, nn

from stgnn.graphs.graph import Graph, GraphSequence
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.spatial.cheb import chebyshev


class AxisAttention(nn.Module):
    """Attention among the `items` of x, (batch, items, others, channels).

    Gives (batch, from, to), which sums to 1 over `from`: softmax(V sigmoid(left right + b)).
    """

    def __init__(self, items: int, others: int, channels: int) -> None:
        super().__init__()
        self.over_others = nn.Parameter(torch.rand(others))
        self.over_channels = nn.Parameter(torch.rand(channels))
        self.to_others, self.bias, self.mix = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
            for shape in [(channels, others), (items, items), (items, items)]
        )

    def forward(self, x: Tensor) -> Tensor:
        left = (x * self.over_others[:, None].to(x.dtype)).sum(2) @ self.to_others
        right = (x * self.over_channels.to(x.dtype)).sum(3)
        # Computed as (to, from), so that the softmax runs along memory.
        scores = right @ left.mT
        scores = (scores + self.bias.T.to(scores.dtype)).sigmoid_() @ self.mix.T
        return scores.softmax(dim=-1).mT


class SensorAttention(nn.Module):
    """Attention among sensors, computed on the steps as re-weighted by attention among steps."""

    def __init__(self, sensors: int, steps: int, channels: int) -> None:
        super().__init__()
        self.among_steps = AxisAttention(steps, sensors, channels)
        self.among_sensors = AxisAttention(sensors, steps, channels)

    def forward(self, x: Tensor) -> Tensor:
        """From (sensors, batch, time, channels) to (batch, to, from)."""
        by_step = x.permute(1, 2, 0, 3).contiguous()
        attended = (self.among_steps(by_step).mT @ by_step.flatten(2)).view(by_step.shape)
        return self.among_sensors(attended.transpose(1, 2)).mT


class AttendedCheb(nn.Module):
    """Linear([(T_k * S) x for each k]): Chebyshev matrices T_k, masking the attention S."""

    def __init__(self, in_channels: int, out_channels: int, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.mix = JoinedLinear((hops + 1) * in_channels, out_channels, bias=False)

    def forward(self, graphs: GraphSequence, attention: Tensor, x: Tensor) -> Tensor:
        itself = x * attention.diagonal(dim1=1, dim2=2).T[:, :, None, None].to(x.dtype)
        keys = graphs.in_force
        if (keys == keys[:, :1]).all():
            return self.mix([itself, *self._terms(graphs.at(0), attention, x)])
        steps = [self._terms(graphs.at(t), attention, x[:, :, [t]]) for t in range(x.shape[2])]
        return self.mix([itself, *(torch.cat(term, dim=2) for term in zip(*steps, strict=True))])

    def reach(self, graphs: GraphSequence) -> Tensor:
        """(to, from): whether the attention between two sensors has any effect."""
        matrices = [graph.derived(_matrices, self.hops) for graph in graphs.snapshots.values()]
        return torch.cat(matrices).any(0).fill_diagonal_(True)

    def _terms(self, graphs: GraphSequence, attention: Tensor, x: Tensor) -> list[Tensor]:
        keys = graphs.in_force[:1] if len(set(graphs.in_force)) == 1 else graphs.in_force
        matrices = torch.stack(
            [graphs.snapshots[key].derived(_matrices, self.hops) for key in keys], 1
        )
        return [
            attend_over_sensors(matrix.to(attention.dtype) * attention, x) for matrix in matrices
        ]


def attend_over_sensors(attention: Tensor, x: Tensor) -> Tensor:
    """Apply (batch, to, from) to (sensors, batch, time, channels)."""
    return (attention @ x.flatten(2).transpose(0, 1)).transpose(0, 1).unflatten(2, x.shape[2:])


def _matrices(graph: Graph, hops: int) -> Tensor:
    return torch.stack(chebyshev(graph.laplacian, torch.eye(graph.size), hops)[1:])
