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
        "sage": "stgnn.nn.spatial.sage:SageConv",
        "gin": "stgnn.nn.spatial.gin:IsomorphismConv",
        "gaan": "stgnn.nn.spatial.gaan:GatedAttention",
        "ggnn": "stgnn.nn.spatial.ggnn:GatedGraphConv",
        "ecc": "stgnn.nn.spatial.ecc:EdgeConditionedConv",
        "monet": "stgnn.nn.spatial.monet:MixtureConv",
        "edgeconv": "stgnn.nn.spatial.edgeconv:EdgeConv",
        "spectral": "stgnn.nn.spatial.spectral:SpectralConv",
        "district": "stgnn.nn.spatial.district:DistrictConv",
        "relational": "stgnn.nn.spatial.relational:RelationalConv",
        "none": "stgnn.nn.spatial.block:NoMixing",
    },
)
