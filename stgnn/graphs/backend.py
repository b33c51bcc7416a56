"""The one place that imports DGL."""

import os
import sys
from types import ModuleType

# Unset, DGL prints a message and writes a file in the home folder.
os.environ["DGLBACKEND"] = "pytorch"
# GraphBolt loads a library built for one old torch. Nothing here uses it.
sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))

import torch  # noqa: F401, I001  (DGL's libraries link against it)
import dgl
from dgl import DGLGraph

__all__ = ["DGLGraph", "dgl"]
