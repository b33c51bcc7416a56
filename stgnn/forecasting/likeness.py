"""Starting what a model keeps for each sensor from the sensor's place in the graph."""

import logging
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.init import orthogonal_

from stgnn.graphs.graph import Graph
from stgnn.models.neural import NeuralModel
from stgnn.nn.embedding.fit import embed_graph

log = logging.getLogger(__name__)

START_SCALE = 0.1
"""Beside the other inputs, which the vectors are added to."""
DIMENSIONS, DONORS = 16, 3


@dataclass(frozen=True)
class Likeness:
    """It acts only on a model whose recipe names an `embedding`."""

    graph: Graph
    seed: int

    def start(self, model: NeuralModel) -> None:
        """Set the sensor embeddings of an untrained model."""
        if (method := model.settings.embedding) is None:
            return
        if (rows := model.sensor_embeddings) is None:
            log.warning("This model and preset have no sensor embeddings for %s to start.", method)
            return
        width = rows.shape[1]
        # An embedding as wide as the rows would take many times as long. This map keeps angles.
        random = torch.Generator().manual_seed(self.seed)
        widen = orthogonal_(torch.empty(DIMENSIONS, width), generator=random)
        rows.detach().copy_(START_SCALE * width**0.5 * normalize(self.directions(method) @ widen))

    def heirs(self, model: NeuralModel, known: Tensor) -> tuple[Tensor, Tensor]:
        """The sensors with links that are not `known`, and the few known ones most like each."""
        vectors = torch.zeros(len(known), 1)
        if model.settings.embedding and known.any():
            vectors = self.directions(model.settings.embedding)
        heirs, others = (~known & vectors.any(1)).nonzero()[:, 0], known.nonzero()[:, 0]
        best = (vectors[heirs] @ vectors[others].T).topk(min(DONORS, len(others))).indices
        return heirs, others[best]

    def directions(self, method: str) -> Tensor:
        """A unit vector for each sensor that has links. Each method is fitted once."""
        return normalize(self.graph.derived(embed_graph, method, DIMENSIONS, self.seed))
