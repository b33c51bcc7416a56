"""Recurrent cells whose matrix products are spatial blocks.

Block([x, h]) is computed as Block(x) + Block(h), so that x is propagated once for all the gates,
and for all steps at once where they are known.
"""

import torch
from torch import Tensor, nn

from stgnn.graphs.graph import GraphSequence
from stgnn.nn.activations import tanh
from stgnn.nn.spatial.block import BlockSpec

State = tuple[Tensor, ...]
"""The output comes first."""


class GraphCell(nn.Module):
    gates: int
    parts: int
    """Tensors in the state."""

    def __init__(self, in_channels: int, channels: int, blocks: BlockSpec) -> None:
        super().__init__()
        self.channels = channels
        self.from_input = blocks.build(in_channels, self.gates * channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(self.gates * channels))

    def drive(self, graphs: GraphSequence, x: Tensor) -> Tensor:
        """The input's part of each gate, for one step or many."""
        drive = graphs.convolve(self.from_input, x)
        return drive + self.bias.to(drive.dtype)

    def at_rest(self, drive: Tensor) -> State:
        return (drive.new_zeros(*drive.shape[:2], self.channels),) * self.parts


class GraphGRU(GraphCell):
    """r, u = sigmoid(Block([x, h])),  h' = u h + (1 - u) tanh(Block([x, r h]))."""

    gates, parts = 3, 1

    def __init__(self, in_channels: int, channels: int, blocks: BlockSpec) -> None:
        super().__init__(in_channels, channels, blocks)
        self.from_state = blocks.build(channels, 2 * channels, bias=False)
        self.from_reset_state = blocks.build(channels, channels, bias=False)
        nn.init.ones_(self.bias[: 2 * channels])

    def forward(self, graphs: GraphSequence, drive: Tensor, state: State) -> State:
        (hidden,) = state
        gates, candidate = drive.split([2 * self.channels, self.channels], dim=-1)
        reset, update = (
            (gates + graphs.convolve(self.from_state, hidden)).sigmoid_().chunk(2, dim=-1)
        )
        candidate = tanh(candidate + graphs.convolve(self.from_reset_state, reset * hidden))
        return (torch.lerp(candidate, hidden, update),)


class GraphLSTM(GraphCell):
    """i, f, o, g = Block([x, h]),  c' = f c + i tanh(g),  h' = o tanh(c'), gates by sigmoid."""

    gates, parts = 4, 2

    def __init__(self, in_channels: int, channels: int, blocks: BlockSpec) -> None:
        super().__init__(in_channels, channels, blocks)
        self.from_state = blocks.build(channels, 4 * channels, bias=False)

    def forward(self, graphs: GraphSequence, drive: Tensor, state: State) -> State:
        hidden, memory = state
        drive = drive + graphs.convolve(self.from_state, hidden)
        gates, candidate = drive.split([3 * self.channels, self.channels], dim=-1)
        write, keep, show = gates.sigmoid().chunk(3, dim=-1)
        memory = keep * memory + write * tanh(candidate)
        return show * tanh(memory), memory
