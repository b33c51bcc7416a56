"""A network's edge list with the advice on its links, in the form that `ingest` takes."""

import numpy as np
import pandas as pd
from scipy import sparse

from stgnn.structure.snapshot import Snapshot, as_matrix

ENDS, PERIOD = ["source", "target"], ["valid_from", "valid_to"]


def listed_pairs(snapshot: Snapshot) -> sparse.csr_array:
    """Not 0 for each pair that is linked now, or that the user's edge list has in any row."""
    if snapshot.network.builder != "edges":
        return snapshot.undirected
    listed = as_matrix(snapshot.edge_list().assign(weight=1), snapshot.sensors)
    return listed + listed.T


def amended_edges(
    snapshot: Snapshot, missing: pd.DataFrame, doubtful: pd.DataFrame
) -> pd.DataFrame:
    """Every row as it is, with the `status` "given" or "doubtful", and then the "proposed" ones."""
    edges = snapshot.edge_list()
    is_doubtful = _pairs(edges).isin(_pairs(_both_ways(doubtful)))
    given = edges.assign(status=np.where(is_doubtful, "doubtful", "given"))
    proposed = _proposed(snapshot, edges, _both_ways(missing)).assign(status="proposed")
    table = pd.concat([given, proposed], ignore_index=True)
    shown = snapshot.network.grid.shown
    return table.assign(**{name: shown(table[name]) for name in PERIOD if name in table})


def _proposed(snapshot: Snapshot, edges: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Each gets a weight or distance like those of its sensors' links, for this snapshot's time."""
    kind = "weight" if "weight" in edges else "distance"
    now = edges[_pairs(edges).isin(_pairs(snapshot.links))]
    # A row of weight 0 closes a link for a while.
    now = now[now[kind] > 0] if kind == "weight" else now
    usual = now.melt(kind, ENDS, value_name="sensor").groupby("sensor")[kind].median()
    pairs[kind] = np.mean([usual[pairs[end]] for end in ENDS], axis=0)
    if edges.columns.isin(PERIOD).any():
        bounds = pd.DatetimeIndex([pd.NaT, *snapshot.timeline.changes, pd.NaT]).as_unit("us")
        for name, time in zip(PERIOD, bounds[snapshot.number :], strict=False):
            pairs[name] = pd.Series(time, pairs.index, bounds.dtype)
    return pairs


def _both_ways(pairs: pd.DataFrame) -> pd.DataFrame:
    back = pairs.rename(columns={"source": "target", "target": "source"})
    return pd.concat([pairs, back])[ENDS].sort_index(kind="stable").reset_index(drop=True)


def _pairs(edges: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(edges[ENDS])
