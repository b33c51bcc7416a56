import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from stgnn.graphs.graph import Graph
from stgnn.nn.embedding.embedder import Embedder
from stgnn.nn.spatial.block import BlockSpec
from stgnn.nn.spatial.gcn import GraphConv

SMOOTHINGS = 4


class DeepGraphInfomax(Embedder):
    """Velickovic et al.: tell each sensor's vector from one made with the features shuffled.

    z = PReLU(GCN(x)),  s = sigmoid(mean of z),  P(z_i is real) = sigmoid(z_i . W s)

    The paper's nodes have features. Here x is noise that is smoothed over the graph, so that
    neighbours have like features, and a shuffle shows.
    """

    def __init__(self, graph: Graph, dimensions: int) -> None:
        super().__init__(graph, dimensions)
        x = torch.randn(graph.size, 2 * dimensions)
        for _ in range(SMOOTHINGS):
            x = graph.smoothing(x)
        self.features = x / x.std()
        self.encoder = GraphConv(2 * dimensions, dimensions, BlockSpec())
        self.activation = nn.PReLU()
        self.judge = nn.Linear(dimensions, dimensions, bias=False)

    def loss(self) -> Tensor:
        real = self._encode(self.features)
        shuffled = self._encode(self.features[torch.randperm(self.graph.size)])
        summary = self.judge(real.mean(dim=0).sigmoid())
        return (softplus(-real @ summary) + softplus(shuffled @ summary)).mean()

    def vectors(self) -> Tensor:
        z = self._encode(self.features)
        # What all sensors share only says that they are real.
        return z - z.mean(dim=0)

    def _encode(self, x: Tensor) -> Tensor:
        return self.activation(self.encoder(self.graph, x))
