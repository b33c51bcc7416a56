"""The one place that imports DGL."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

# Unset, DGL prints a message and writes a file in the home folder.
os.environ["DGLBACKEND"] = "pytorch"
# GraphBolt loads a library built for one old torch. Nothing here uses it.
sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))

import torch  # noqa: I001  (DGL's libraries link against it)
import dgl
from dgl import DGLGraph

__all__ = ["DGLGraph", "dgl", "metis"]


def metis(graph: DGLGraph, parts: int) -> torch.Tensor:
    """Each node's part. METIS would print on both streams.

    It repeats on large graphs. On one of a few dozen nodes, it has been seen to vary.
    """
    dgl.seed(0)
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            os.dup2(nowhere.fileno(), 2)
            return dgl.metis_partition_assignment(graph, parts, mode="recursive")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
