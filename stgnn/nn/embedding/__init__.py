"""Ways to learn a vector for each sensor from the graph alone. `fit.embed_graph` runs one."""

from typing import TYPE_CHECKING

from stgnn.registry import Registry

if TYPE_CHECKING:
    from stgnn.nn.embedding.embedder import Embedder

EMBEDDERS: "Registry[type[Embedder]]" = Registry(
    "embedding method",
    {
        "gae": "stgnn.nn.embedding.gae:Autoencoder",
        "vgae": "stgnn.nn.embedding.gae:VariationalAutoencoder",
        "node2vec": "stgnn.nn.embedding.node2vec:Node2Vec",
        "dgi": "stgnn.nn.embedding.dgi:DeepGraphInfomax",
    },
)
