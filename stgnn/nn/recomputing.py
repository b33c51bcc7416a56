"""Time for memory: on a CPU, the backward pass works out again what lay inside a large layer."""

from collections.abc import Callable
from functools import partial
from itertools import count

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from stgnn.nn.allocator import return_freed_memory
from stgnn.nn.products import joined, pieces_in
from stgnn.nn.spatial.block import take_side_loss


def recomputed_in_pieces(layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`layer(x)`, for a layer that treats each window on its own. Of a large x it keeps only x."""
    if not x.requires_grad or (pieces := pieces_in(x)) == 1:
        return layer(x)
    runs = [partial(lambda it: layer(it.contiguous()), it) for it in x.chunk(pieces, dim=1)]
    return joined([_keeping_nothing(run, run) for run in runs])


def recomputed(layer: nn.Module, *inputs: object) -> Tensor:
    """`layer(*inputs)`, keeping only the inputs. It suits a layer that needs the whole batch."""

    def run() -> Tensor:
        return_freed_memory()
        return layer(*inputs)

    def again() -> None:
        """It must count towards neither the statistics of batch norms nor the side losses."""
        before = [buffer.clone() for buffer in layer.buffers()]
        run()
        take_side_loss(layer)
        for buffer, values in zip(layer.buffers(), before, strict=True):
            buffer.copy_(values)
        return_freed_memory()

    return _keeping_nothing(run, again)


def _keeping_nothing(run: Callable[[], Tensor], again: Callable[[], object]) -> Tensor:
    """`run()`. The backward pass calls `again`, with the same random numbers and precision.

    torch's `checkpoint` does this too, but imports a compiler that takes much of what it saves.
    """
    random, places = torch.get_rng_state(), count()
    precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")
    found: dict[int, Tensor] = {}

    def fetch(place: int) -> Tensor:
        if place not in found:
            saved: list[Tensor] = []
            with (
                saved_tensors_hooks(lambda it: saved.append(it.detach()), lambda it: it),
                torch.enable_grad(),
                torch.autocast("cpu", *precision),
                torch.random.fork_rng(devices=[]),
            ):
                torch.set_rng_state(random)
                again()
            found.update(enumerate(saved))
        return found.pop(place)

    with saved_tensors_hooks(lambda _: next(places), fetch):
        return run()
