"""The six models as they are conventionally written: dense matrices, 2-D convolutions, float32.

Each has its paper's sizes, and maps (batch, channels, sensors, time) to (batch, horizon, sensors).
The benchmark times them, and the tests check that stgnn computes the same functions.
"""

from benchmarks.dense.astgcn import DenseASTGCN
from benchmarks.dense.graph_wavenet import DenseGraphWaveNet
from benchmarks.dense.recurrent import DenseDCRNN, DenseGCRN
from benchmarks.dense.st_gcn import DensePartitionedSTGCN
from benchmarks.dense.stgcn import DenseSTGCN

DENSE = {
    "graph-wavenet": DenseGraphWaveNet,
    "dcrnn": DenseDCRNN,
    "gcrn": DenseGCRN,
    "stgcn": DenseSTGCN,
    "st-gcn": DensePartitionedSTGCN,
    "astgcn": DenseASTGCN,
}
