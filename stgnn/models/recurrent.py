"""The encoder-decoder that DCRNN, GCRN and GaAN share."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import pad

from stgnn.features.pipeline import Features
from stgnn.features.task import Task
from stgnn.graphs.graph import GraphSequence
from stgnn.models.neural import PAPER, NeuralModel, NeuralSettings
from stgnn.nn.cells import GraphCell, GraphGRU, GraphLSTM, LateResetGRU, State
from stgnn.nn.inputs import Inputs
from stgnn.settings import Share

CELLS: dict[str, type[GraphCell]] = {"gru": GraphGRU, "lstm": GraphLSTM, "late-reset": LateResetGRU}
SAMPLING_SHARPNESS = 7.6
"""ln(2000). DCRNN's tau / (tau + exp(step / tau)) has this shape at its published tau."""

RECURRENT_TUNED: Mapping[str, Any] = {"patch": 4, "teaching": 0.1}
RECURRENT_PAPER: Mapping[str, Any] = {
    **PAPER,
    "channels": 64,
    "layers": 2,
    "rate": 0.01,
    "epsilon": 1e-3,
    "weight_decay": 0,
    "milestones": (0.2, 0.3, 0.4, 0.5),
}


class RecurrentSettings(NeuralSettings):
    cell: Literal["gru", "lstm", "late-reset"] = "gru"
    layers: PositiveInt = 1
    teaching: Share = 0.4
    """The share of the run at which the decoder is fed the truth half of the time."""
    output_bias: bool = True
    values_per_pass: ClassVar = 3_600_000


class EncoderDecoder(NeuralModel):
    """The decoder starts from the encoder's state, and is fed its own previous output.

    It uses the graph of the issue time. With rich inputs it emits `patch` steps at a time, as
    corrections to what the head makes of the encoder's state.
    """

    settings_class = RecurrentSettings

    def __init__(self, settings: RecurrentSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        self.stride = settings.patch if settings.rich else 1
        emitted = self.stride * len(self.task.targets)

        def stack(in_channels: int) -> Any:
            widths = [in_channels] + [settings.channels] * (settings.layers - 1)
            cell = CELLS[settings.cell]
            return nn.ModuleList(cell(width, settings.channels, self.blocks) for width in widths)

        self.encoder = stack(self.inputs.channels)
        self.decoder = stack(emitted * (1 + settings.rich))
        self.out = nn.Linear(settings.channels, emitted, settings.output_bias)
        for name, weight in [*self.encoder.named_parameters(), *self.decoder.named_parameters()]:
            if name.endswith("weight") and weight.dim() == 2:
                nn.init.xavier_uniform_(weight)
        self.head = self.make_head(settings.channels) if settings.rich else None

    def forecast(self, inputs: Inputs) -> Tensor:
        states: list[State] = []
        for step, x in enumerate(inputs.steps.movedim(2, 0).contiguous()):
            states = _advance(self.encoder, now := inputs.graphs.at(step), x, states)
        guesses = self._in_strides(self.head(states[-1][0], inputs)) if self.head else None
        truths = self._in_strides(inputs.batch.actual) if self.training else None
        fed = torch.zeros(
            *inputs.steps.shape[:2], self.out.out_features, device=inputs.steps.device
        )
        outputs = []
        for step in range(-(-self.task.horizon // self.stride)):
            x = torch.cat([fed, guesses[step]], dim=-1) if guesses else fed
            states = _advance(self.decoder, now, x, states)
            fed = self.out(states[-1][0]).float() + (guesses[step] if guesses else 0)
            outputs.append(fed)
            if truths and torch.rand(()) < self.teaching_probability:
                fed = torch.where(truths[step].isnan(), fed, truths[step])
        forecast = torch.cat(outputs, dim=-1).unflatten(-1, (-1, len(self.task.targets)))
        return forecast[:, :, : self.task.horizon]

    @property
    def teaching_probability(self) -> float:
        """Scheduled sampling, scaled so that even a short run trains on its own output."""
        if not self.settings.teaching:
            return 0.0
        lateness = SAMPLING_SHARPNESS * (self.progress / self.settings.teaching - 1)
        return torch.tensor(-lateness).sigmoid().item()

    @classmethod
    def memory(cls, settings: RecurrentSettings, task: Task, links: int) -> float:
        steps = 1 + task.horizon / task.window
        return super().memory(settings, task, links) * steps * settings.layers

    def _in_strides(self, ahead: Tensor) -> tuple[Tensor, ...]:
        ahead = pad(ahead, (0, 0, 0, -self.task.horizon % self.stride))
        return ahead.flatten(2).split(self.out.out_features, dim=-1)


def _advance(
    cells: nn.ModuleList, graphs: GraphSequence, x: Tensor, states: list[State]
) -> list[State]:
    """One step of a stack of cells. There are no states before the first."""
    after = []
    for cell, state in zip_longest(cells, states):
        after.append(cell(graphs, x, state))
        x = after[-1][0]
    return after
