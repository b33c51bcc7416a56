import torch
from torch import Tensor

from stgnn.graphs.graph import Graph
from stgnn.nn.embedding.embedder import Embedder, learned_rows
from stgnn.nn.spatial.block import BlockSettings, BlockSpec, take_side_loss
from stgnn.nn.spatial.gae import AutoencoderConv


class Autoencoder(Embedder):
    """The graph autoencoder of Kipf and Welling: P(i and j are linked) = sigmoid(z_i . z_j)."""

    variational = False

    def __init__(self, graph: Graph, dimensions: int) -> None:
        super().__init__(graph, dimensions)
        spec = BlockSpec(BlockSettings(variational=self.variational, reconstruction=1))
        self.encoder = AutoencoderConv(2 * dimensions, dimensions, spec, hidden=2 * dimensions)
        self.rows = learned_rows(graph.size, 2 * dimensions)

    def loss(self) -> Tensor:
        self.vectors()
        return torch.as_tensor(take_side_loss(self.encoder))

    def vectors(self) -> Tensor:
        return self.encoder(self.graph, self.rows)


class VariationalAutoencoder(Autoencoder):
    """It samples z while it learns, and gives the mean."""

    variational = True
