"""The contract of an embedding method."""

import torch
from torch import Tensor, nn

from stgnn.graphs.graph import Graph


class Embedder(nn.Module):
    """Learns a vector for each sensor of one graph, which has a link. It ignores direction."""

    def __init__(self, graph: Graph, dimensions: int) -> None:
        super().__init__()
        self.graph = graph

    def loss(self) -> Tensor:
        """What one step of the fit lowers."""
        raise NotImplementedError

    def vectors(self) -> Tensor:
        """(sensors, dimensions)."""
        raise NotImplementedError


def learned_rows(sensors: int, width: int) -> nn.Parameter:
    """A one-hot input through a linear map, without its sensors^2 of memory."""
    return nn.Parameter(0.1 * torch.randn(sensors, width))
