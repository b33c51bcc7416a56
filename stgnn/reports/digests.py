"""The answers about a graph in brief, for the terminal and the dashboard alike."""

import pandas as pd

from stgnn.errors import some
from stgnn.reports.text import GRAPH_SOURCES, counted
from stgnn.structure.communities import Communities
from stgnn.structure.embedding import Embeddings
from stgnn.structure.importance import Importance
from stgnn.structure.links import LinkReview
from stgnn.structure.snapshot import Snapshot

TITLES = {
    "importance": "Which sensors matter most?",
    "communities": "Which belong together?",
    "embeddings": "Which are alike?",
    "links": "Which links are missing or doubtful?",
}
Answer = Importance | Communities | Embeddings | LinkReview


def opening(snapshot: Snapshot) -> str:
    facts = snapshot.facts
    changes = snapshot.network.recipe.rebuild_every or len(snapshot.timeline) > 1
    when = f" at {facts['at']}" if changes else ""
    size = f"{counted(facts['sensors'], 'sensor')} and {counted(facts['links'], 'link')}"
    return f"{size}{when}. {GRAPH_SOURCES[facts['source']]}"


def digest(answer: Answer, rows: int) -> dict[str, pd.DataFrame]:
    """Short tables, by their titles."""
    match answer:
        case Importance(table, silence=None):
            return {"The highest by PageRank": table[:rows]}
        case Importance(table):
            return {
                f"The costliest to lose, for {variable}": part.drop(columns="variable")[:rows]
                for variable, part in table.groupby("variable")
            }
        case Communities(table):
            members = table.groupby("community")["sensor_id"]
            groups = members.agg(sensors="size", among_them=lambda ids: some(ids, 2))
            return {"The largest": groups.nlargest(rows, "sensors").reset_index()}
        case Embeddings(table):
            pairs = table[["sensor_id", "alike_1", "similarity_1"]].dropna()
            pairs.columns = ["sensor_id", "most_alike", "similarity"]
            twice = pairs[["sensor_id", "most_alike"]].apply(frozenset, axis=1).duplicated()
            return {"The closest pairs": pairs[~twice].nlargest(rows, "similarity")}
        case LinkReview(scores, method=None):
            return {"Methods": scores}
        case LinkReview(scores, missing=missing, doubtful=doubtful):
            return {"Methods": scores, "Missing": missing[:rows], "Doubtful": doubtful[:rows]}
