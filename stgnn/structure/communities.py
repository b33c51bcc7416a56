"""Which sensors belong together?"""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd

from stgnn.structure.snapshot import Snapshot

UNLINKED = 0
"""The community of the sensors that have no link."""


@dataclass(frozen=True)
class Communities:
    table: pd.DataFrame
    """`sensor_id` and `community`. They count from 1, the largest first."""
    modularity: float | None
    """How much more of the weight lies within communities than chance would put there."""
    notes: list[str]


def communities(snapshot: Snapshot, seed: int = 0) -> Communities:
    """Louvain's method, on the weights. It ignores direction."""
    graph = nx.from_scipy_sparse_array(snapshot.undirected)
    unlinked = list(nx.isolates(graph))
    graph.remove_nodes_from(unlinked)
    labels, modularity, notes = np.full(len(snapshot.sensors), UNLINKED), None, []
    if graph:
        groups = nx.community.louvain_communities(graph, seed=seed)
        for number, group in enumerate(sorted(groups, key=lambda it: (-len(it), min(it))), 1):
            labels[list(group)] = number
        modularity = nx.community.modularity(graph, groups)
        notes.append(
            f"Communities by Louvain's method: {len(groups):,}. Modularity: {modularity:.2f}."
        )
    if unlinked:
        notes.append(f"Community {UNLINKED} holds the sensors with no link: {len(unlinked):,}.")
    table = pd.DataFrame({"sensor_id": snapshot.sensors, "community": labels})
    return Communities(table, modularity, notes)
