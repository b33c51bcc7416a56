"""The architectures and the baselines."""

from typing import TYPE_CHECKING

from stgnn.registry import Registry

if TYPE_CHECKING:
    from stgnn.models.contract import Model

MODELS: "Registry[type[Model]]" = Registry(
    "model",
    {
        "graph-wavenet": "stgnn.models.graph_wavenet:GraphWaveNet",
        "dcrnn": "stgnn.models.dcrnn:DCRNN",
        "gcrn": "stgnn.models.gcrn:GCRN",
        "stgcn": "stgnn.models.stgcn:STGCN",
        "st-gcn": "stgnn.models.st_gcn:PartitionedSTGCN",
        "astgcn": "stgnn.models.astgcn:ASTGCN",
        "gaan": "stgnn.models.gaan:GaAN",
        "structural-rnn": "stgnn.models.structural_rnn:StructuralRNN",
        "stid": "stgnn.models.stid:STID",
        "boosted-trees": "stgnn.models.boosted_trees:BoostedTrees",
        "ridge": "stgnn.models.ridge:Ridge",
        "last-value": "stgnn.models.baselines:LastValue",
        "seasonal-naive": "stgnn.models.baselines:SeasonalNaive",
        "seasonal-profile": "stgnn.models.baselines:SeasonalProfile",
    },
)
