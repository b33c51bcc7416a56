"""Training under torchrun. The first process decides, scores and saves; all share the steps."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed

from stgnn.errors import StgnnError
from stgnn.features.graph import ModelGraph
from stgnn.features.pipeline import Features
from stgnn.models.neural import NeuralModel, NeuralSettings
from stgnn.network.network import SensorNetwork
from stgnn.training.lessons import Lessons
from stgnn.training.optimiser import NotFinite, Optimiser
from stgnn.training.supply import Supply
from stgnn.training.tensors import Tensors

PATIENCE = timedelta(days=1)
"""The others wait while the first process scores or grows trees."""
_disbanded = False


class Assignment(NamedTuple):
    """All that another process needs to join a descent."""

    kind: type[NeuralModel]
    settings: NeuralSettings
    features: Features
    links: Tensor
    state: Tensors
    graph: ModelGraph
    drift: np.ndarray
    steps_of_time: int
    issues: np.ndarray
    seed: int


class Step(NamedTuple):
    number: int
    rate: float
    progress: float


@dataclass(frozen=True)
class Team:
    size: int = 1

    def tell(self, message: Assignment | Step | None) -> None:
        if self.size > 1:
            _broadcast(message)


@contextmanager
def leading(network: SensorNetwork, device: torch.device) -> Iterator[Team]:
    """Only the first process enters the block. The others help it, and then exit."""
    global _disbanded
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if not launched or _disbanded or int(os.environ["WORLD_SIZE"]) == 1:
        yield Team()
        return
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    # Imported later, as DistributedDataParallel would, its default arguments keep the group alive.
    import_module("torch.distributed.nn")
    distributed.init_process_group(backend, timeout=PATIENCE)
    team, _disbanded = Team(distributed.get_world_size()), True
    if rank := distributed.get_rank():
        _follow(network, device, rank, team.size)
        _leave()
        raise SystemExit(0)
    try:
        yield team
    except StgnnError:
        _dismiss(team)
        raise
    _dismiss(team)


def _dismiss(team: Team) -> None:
    """Only between steps. After any other failure, torchrun ends the other processes."""
    team.tell(None)
    _leave()


def _leave() -> None:
    """End the group's threads. One that frees a tensor while Python exits aborts the process."""
    gc.collect()
    distributed.destroy_process_group()


def _follow(network: SensorNetwork, device: torch.device, rank: int, size: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process says when to stop.
    supply = None
    while (message := _broadcast(None)) is not None:
        if isinstance(message, Assignment):
            it = message
            supply = supply or Supply(
                network.before(it.steps_of_time), it.graph, it.links, it.drift
            )
            model = it.kind(it.settings, it.features, it.links)
            lessons = Lessons(model, supply, it.issues, it.seed, device, rank, size)
            optimiser = Optimiser(model, device, shared=True)
            optimiser.restore(it.state)
        else:
            model.progress = message.progress
            with suppress(NotFinite):  # The first process finds the same, and reports it.
                optimiser.step(lessons.batch(message.number), message.rate)


def _broadcast(message: Any) -> Any:
    distributed.broadcast_object_list(box := [message], src=0, device=torch.device("cpu"))
    return box[0]
