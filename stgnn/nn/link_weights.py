"""Reading what a model has learned about links."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from stgnn.graphs.builders import Links


class WeighsLinks(nn.Module):
    """A layer that gives links weights of its own, which `link_weights` can report."""

    weighs_by: ClassVar[str]
    """What the weights are called."""

    def weighed_links(self, *inputs: Any) -> Links | None:
        """The weights for the arguments of one call of `forward`, averaged over its windows."""
        raise NotImplementedError


def link_weights(model: object, forecast: Callable[[], object]) -> dict[str, Links]:
    """Each kind of weight that a model gives to links while `forecast` runs it.

    A weight is the mean over the layers, heads, windows and steps that had the link.
    """
    found: dict[str, list[Links]] = defaultdict(list)
    caller = threading.get_ident()

    def record(layer: WeighsLinks, inputs: tuple[Any, ...]) -> None:
        # Another thread may be forecasting with the same model.
        if threading.get_ident() == caller and (links := layer.weighed_links(*inputs)) is not None:
            found[layer.weighs_by].append(links)

    with ExitStack() as hooks:
        for layer in model.modules() if isinstance(model, nn.Module) else ():
            if isinstance(layer, WeighsLinks):
                hooks.enter_context(layer.register_forward_pre_hook(record))
        forecast()
    return {kind: _mean(parts) for kind, parts in found.items()}


def as_links(source: Tensor, target: Tensor, weight: Tensor) -> Links:
    return Links(*(part.numpy(force=True) for part in (source, target, weight.double())))


def _mean(parts: list[Links]) -> Links:
    source, target, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
    pairs = source * (target.max(initial=0) + 1) + target
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    return Links(source[first], target[first], np.bincount(pair, weight) / np.bincount(pair))
