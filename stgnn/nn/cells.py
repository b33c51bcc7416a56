"""Recurrent cells whose matrix products are spatial blocks.

Block([x, h]) is computed as Block(x) + Block(h), so that x is propagated once for all the gates.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from stgnn.graphs.graph import GraphSequence
from stgnn.nn.activations import tanh
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.spatial.gaan import GatedAttention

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

    def forward(self, graphs: GraphSequence, x: Tensor, state: State | None) -> State:
        """One step, on (sensors, batch, channels). With no state, it starts from zeros."""
        drive = graphs.convolve(self.from_input, x)
        if state is None:
            # Where the windows share a snapshot, the zeros of one window serve for all.
            windows = 1 if graphs.is_static else x.shape[1]
            state = (drive.new_zeros(len(x), windows, self.channels),) * self.parts
        return self.update(graphs, x, drive, state)

    def update(self, graphs: GraphSequence, x: Tensor, drive: Tensor, state: State) -> State:
        """`drive` is the input's part of each gate."""
        raise NotImplementedError


class GraphGRU(GraphCell):
    """r, u = sigmoid(Block([x, h])),  h' = u h + (1 - u) tanh(Block([x, r h]))."""

    gates, parts = 3, 1

    def __init__(self, in_channels: int, channels: int, blocks: BlockSpec) -> None:
        super().__init__(in_channels, channels, blocks)
        self.from_state = blocks.build(channels, 2 * channels, bias=False)
        self.from_reset_state = blocks.build(channels, channels, bias=False)
        nn.init.ones_(self.bias[: 2 * channels])

    def update(self, graphs: GraphSequence, x: Tensor, drive: Tensor, state: State) -> State:
        (hidden,) = state
        drive = drive + self.bias.to(drive.dtype)
        gates, candidate = drive.split([2 * self.channels, self.channels], dim=-1)
        gates = (gates + graphs.convolve(self.from_state, hidden)).sigmoid_()
        reset, update = gates.chunk(2, dim=-1)
        candidate = tanh(candidate + graphs.convolve(self.from_reset_state, reset * hidden))
        return (candidate.lerp(hidden.type_as(candidate), update.type_as(candidate)),)


class LateResetGRU(GraphCell):
    """GaAN's GRU, whose reset gate acts after the block.

    r, u = sigmoid(Block(x) + Block([x, h])),  h' = u h + (1 - u) tanh(Block(x) + r Block([x, h]))
    """

    gates, parts = 3, 1

    def __init__(self, in_channels: int, channels: int, blocks: BlockSpec) -> None:
        super().__init__(in_channels, channels, blocks)
        widths = in_channels + channels, self.gates * channels
        # GaAN's own block asks with [x, h], and hears only the neighbours' h.
        self.from_state = (
            GatedAttention(*widths, replace(blocks, bias=False), sent=channels)
            if blocks.settings.has_one("gaan")
            else blocks.build(*widths, bias=False)
        )

    def update(self, graphs: GraphSequence, x: Tensor, drive: Tensor, state: State) -> State:
        hidden = state[0].expand(-1, x.shape[1], -1).to(drive.dtype)
        heard = graphs.convolve(self.from_state, torch.cat([x.to(drive.dtype), hidden], dim=-1))
        sizes = [2 * self.channels, self.channels]
        gates, candidate = (drive + self.bias.to(drive.dtype)).split(sizes, dim=-1)
        heard_gates, heard_candidate = heard.split(sizes, dim=-1)
        reset, update = (gates + heard_gates).sigmoid_().chunk(2, dim=-1)
        return (tanh(candidate + reset * heard_candidate).lerp(hidden, update),)


class GraphLSTM(GraphCell):
    """i, f, o, g = Block([x, h]),  c' = f c + i tanh(g),  h' = o tanh(c'), gates by sigmoid."""

    gates, parts = 4, 2

    def __init__(self, in_channels: int, channels: int, blocks: BlockSpec) -> None:
        super().__init__(in_channels, channels, blocks)
        self.from_state = blocks.build(channels, 4 * channels, bias=False)

    def update(self, graphs: GraphSequence, x: Tensor, drive: Tensor, state: State) -> State:
        hidden, memory = state
        drive = drive + graphs.convolve(self.from_state, hidden)
        return _LSTMGates.apply(drive.add_(self.bias.to(drive.dtype)), memory)


class _LSTMGates(torch.autograd.Function):
    """The LSTM's element-wise part, with one sigmoid for all gates: tanh(g) = 2 sigmoid(2 g) - 1.

    It overwrites the drive. Autograd would make many more passes over memory.
    """

    @staticmethod
    def forward(ctx: Any, drive: Tensor, memory: Tensor) -> State:
        gates = drive.detach()
        write, keep, show, candidate = gates.chunk(4, dim=-1)
        candidate.mul_(2)
        gates.sigmoid_()
        new = candidate.mul(2).sub_(1).mul_(write).addcmul_(keep, memory)
        shown = (2 * new).sigmoid_().mul_(2).sub_(1)
        ctx.save_for_backward(gates, memory, shown)
        return show * shown, new

    @staticmethod
    def backward(ctx: Any, by_hidden: Tensor, by_new: Tensor) -> State:
        gates, memory, shown = ctx.saved_tensors
        write, keep, show, candidate = gates.chunk(4, dim=-1)
        by_new = torch.ops.aten.tanh_backward(by_hidden * show, shown).add_(by_new)
        by_gates = torch.empty_like(gates)
        by_write, by_keep, by_show, by_candidate = by_gates.chunk(4, dim=-1)
        torch.mul(by_new, candidate.mul(2).sub_(1), out=by_write)
        torch.mul(by_new, memory, out=by_keep)
        torch.mul(by_hidden, shown, out=by_show)
        torch.mul(4 * by_new, write, out=by_candidate)
        return torch.ops.aten.sigmoid_backward(by_gates, gates), by_new.mul_(keep)
