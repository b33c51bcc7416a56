"""Spatial blocks. Any of them fits any model."""

from typing import TYPE_CHECKING

from stgnn.registry import Registry

if TYPE_CHECKING:
    from stgnn.nn.spatial.block import SpatialBlock

BLOCKS: "Registry[type[SpatialBlock]]" = Registry(
    "spatial block",
    {
        "diffusion": "stgnn.nn.spatial.diffusion:DiffusionConv",
        "cheb": "stgnn.nn.spatial.cheb:ChebConv",
        "gcn": "stgnn.nn.spatial.gcn:GraphConv",
        "gat": "stgnn.nn.spatial.gat:GraphAttention",
        "gae": "stgnn.nn.spatial.gae:AutoencoderConv",
        "partition": "stgnn.nn.spatial.partition:PartitionConv",
        "none": "stgnn.nn.spatial.block:NoMixing",
    },
)
