"""ASTGCN's attention between all steps and between all sensors of a window."""

import torch
from torch import Tensor, nn

from stgnn.graphs.graph import Graph, GraphSequence
from stgnn.nn.layers import JoinedLinear
from stgnn.nn.products import linear
from stgnn.nn.spatial.cheb import chebyshev


class AxisAttention(nn.Module):
    """Attention among the `items` of an x that also has `others` and `channels`. The caller gives

    left = (x . over_others) to_others,  right = x . over_channels
    """

    def __init__(self, items: int, others: int, channels: int) -> None:
        super().__init__()
        self.over_others = nn.Parameter(torch.rand(others))
        self.over_channels = nn.Parameter(torch.rand(channels))
        self.to_others, self.bias, self.mix = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
            for shape in [(channels, others), (items, items), (items, items)]
        )

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        """softmax(V sigmoid(left right + b)), from (batch, items, others) to (batch, to, from)."""
        scores = torch.baddbmm(self.bias.T.contiguous(), right, left.mT).sigmoid_()
        return linear(scores, self.mix).softmax(dim=-1)


class SensorAttention(nn.Module):
    """Attention among sensors, computed on the steps as re-weighted by attention among steps."""

    def __init__(self, sensors: int, steps: int, channels: int) -> None:
        super().__init__()
        self.among_steps = AxisAttention(steps, sensors, channels)
        self.among_sensors = AxisAttention(sensors, steps, channels)

    def forward(self, x: Tensor) -> Tensor:
        """From (sensors, batch, time, channels) to (batch, to, from)."""
        steps, sensors = self.among_steps, self.among_sensors
        # Re-weighting steps commutes with maps of channels, so it is done on their few outputs.
        maps = [steps.over_channels[None], sensors.over_channels[None], sensors.to_others.T]
        mapped = linear(x, torch.cat(maps)).permute(1, 2, 3, 0).contiguous()  # Sensors last.
        steps_right, sensors_right, sensors_left = mapped.split([1, 1, x.shape[2]], dim=2)
        pooled = (steps.over_others[None] @ x.flatten(1)).view(x.shape[1:])
        among_steps = steps(pooled @ steps.to_others, steps_right.squeeze(2))
        left = (sensors.over_others @ among_steps)[:, None] @ sensors_left.flatten(2)
        right = among_steps @ sensors_right.squeeze(2)
        return sensors(left.view(right.shape).mT, right.mT)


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
        options = self.hops, torch.float32, self.mix.weight.device
        matrices = [graph.derived(_matrices, *options) for graph in graphs.snapshots.values()]
        return torch.cat(matrices).any(0).fill_diagonal_(True)

    def _terms(self, graphs: GraphSequence, attention: Tensor, x: Tensor) -> list[Tensor]:
        keys = graphs.in_force[:1] if len(set(graphs.in_force)) == 1 else graphs.in_force
        options = self.hops, attention.dtype, attention.device
        matrices = torch.stack([graphs.snapshots[key].derived(_matrices, *options) for key in keys])
        masked = (matrices * attention[:, None]).flatten(1, 2)
        return list(attend_over_sensors(masked, x).chunk(self.hops))


def attend_over_sensors(attention: Tensor, x: Tensor) -> Tensor:
    """Apply (batch, to, from) to (sensors, batch, time, channels)."""
    by_window = x.flatten(2).transpose(0, 1).contiguous()
    return (attention @ by_window).transpose(0, 1).unflatten(2, x.shape[2:])


def _matrices(graph: Graph, hops: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    matrices = chebyshev(graph.laplacian, torch.eye(graph.size), hops)[1:]
    return torch.stack(matrices).to(device, dtype)
