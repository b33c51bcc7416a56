"""Which sensors matter most?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import networkx as nx
import pandas as pd

from stgnn.structure.snapshot import Snapshot

if TYPE_CHECKING:
    from stgnn.forecasting.fitted import FittedModel

PATH_STEPS, FEWEST_SOURCES = 1_500_000, 32
"""The shortest paths from one sensor visit every sensor and link, so a large graph is sampled."""


@dataclass(frozen=True)
class Importance:
    table: pd.DataFrame
    """`sensor_id`, `pagerank` and `betweenness`, the most important first.

    A model adds a row for each `variable`, with `others_mae_rise`, its `standard_error`, and
    `own_mae_rise`. They are in the user's units, and NaN where they were not measured.
    """
    betweenness_sources: int
    """How many sensors the shortest paths were followed from."""
    silence: dict[str, Any] | None
    """With a model: the period of the measurement, and the MAE with no sensor silenced."""
    notes: list[str]


def importance(
    snapshot: Snapshot, model: "FittedModel | None", issue_times: int | None, seed: int
) -> Importance:
    """Both centralities follow the links' direction."""
    graph = nx.from_scipy_sparse_array(snapshot.directed, create_using=nx.DiGraph)
    count = len(graph)
    sources = min(count, max(FEWEST_SOURCES, PATH_STEPS // (count + snapshot.directed.nnz)))
    # A weight is an affinity, so a heavy link is a short one.
    for _, _, link in graph.edges(data=True):
        link["length"] = 1 / link["weight"]
    sample = sources if sources < count else None
    centralities = {
        "pagerank": nx.pagerank(graph, tol=1e-10, max_iter=1000),
        "betweenness": nx.betweenness_centrality(graph, sample, weight="length", seed=seed),
    }
    table = pd.DataFrame(centralities).set_axis(snapshot.sensors.rename("sensor_id"))
    notes = [f"Betweenness is estimated from the paths of {sources:,} sensors."] if sample else []
    if model is None:
        table = table.sort_values("pagerank", ascending=False, kind="stable")
        notes.append("A model adds how much accuracy is lost when each sensor goes silent.")
        return Importance(table.reset_index(), sources, None, notes)

    from stgnn.structure.silence import measure_silence

    best_rank = table.rank(method="first", ascending=False).min(axis=1)
    central = best_rank.sort_values(kind="stable").index
    silence = measure_silence(model, snapshot.network, central, issue_times, seed)
    table = table.reset_index().merge(pd.Series(model.task.targets, name="variable"), how="cross")
    table = table.merge(silence.rises, how="left").sort_values(
        ["variable", "others_mae_rise", "pagerank"], ascending=[True, False, False]
    )
    return Importance(table.reset_index(drop=True), sources, silence.facts, notes + silence.notes)
