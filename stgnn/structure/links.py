"""Which links are missing or doubtful?"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, unknown
from stgnn.graphs.builders import NO_LINKS, Links
from stgnn.nn.embedding import EMBEDDERS
from stgnn.structure import scorers
from stgnn.structure.amendment import amended_edges, listed_pairs
from stgnn.structure.scorers import Method
from stgnn.structure.snapshot import Snapshot
from stgnn.structure.trial import Trial

if TYPE_CHECKING:
    from stgnn.forecasting.fitted import FittedModel

LEARNED, LEARNED_NEIGHBOURS = "learned", 256
CONTESTANTS = ("jaccard", "adamic-adar", "gae", "node2vec")
LEAST_AUC = 0.75
"""Below this, a method's advice is given only if it is asked for by name."""
MISSING_ABOVE = 0.1
"""The share of the given links that a missing one must score as high as."""
DOUBTFUL_BELOW = 0.75
"""The share of the unlinked pairs that a sound link scores above."""


@dataclass(frozen=True)
class LinkReview:
    scores: pd.DataFrame
    """Each `method` and its `auc`, on the same held-out links."""
    held_out: int
    method: str | None
    """The one whose advice follows. None if no method did well enough."""
    missing: pd.DataFrame
    """`source`, `target` and the method's `score`, the likeliest first."""
    doubtful: pd.DataFrame
    """`source`, `target`, and the share of the unlinked pairs that the link `beats`."""
    notes: list[str]
    _snapshot: Snapshot = field(repr=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The edge list for `ingest`: all the given rows and the missing links, by `status`."""
        return amended_edges(self._snapshot, self.missing, self.doubtful)


def review_links(
    snapshot: Snapshot,
    model: "FittedModel | None",
    method: str | None,
    count: int,
    dimensions: int,
    seed: int,
) -> LinkReview:
    """Score one method, or else the usual ones, and take the advice of the best."""
    methods = _methods(snapshot, model, method, dimensions, seed)
    trial = Trial(snapshot.undirected, seed)
    aucs = pd.Series({name: trial.auc(it) for name, it in methods.items()}, name="auc")
    held_out = int(trial.held.sum())
    notes = [f"The AUC is of {held_out:,} held-out links against pairs with no link."]
    if LEARNED in methods:
        notes.append(
            "The learned adjacency was trained beside the whole graph, so no link was hidden from "
            "it: its AUC says only how far the two agree."
        )
    if method is None and (fair := aucs[list(CONTESTANTS)]).max() >= LEAST_AUC:
        method = str(fair.idxmax())

    missing = doubtful = NO_LINKS
    if method is None:
        notes.append(f"No method reaches {LEAST_AUC}, so none advises. --method names one anyway.")
    else:
        missing = _missing(snapshot, trial, methods[method], count)
        doubtful = _doubtful(trial, methods[method], count)
        notes.append(
            f"The advice is that of {method}, on up to {count:,} links of each kind. A doubtful "
            f"link, once hidden, beats under {DOUBTFUL_BELOW:.0%} of the pairs with no link."
        )
    if snapshot.facts["source"] == "correlation" and not snapshot.network.recipe.rebuild_every:
        notes.append(
            "These links rest on the newest readings, so a model that is trained on them has seen "
            "its test period. With --model they are those of its training period."
        )
    return LinkReview(
        aucs.rename_axis("method").reset_index(),
        held_out,
        method,
        missing.named(snapshot.sensors).rename(columns={"weight": "score"}),
        doubtful.named(snapshot.sensors).rename(columns={"weight": "beats"}),
        notes,
        snapshot,
    )


def _methods(
    snapshot: Snapshot, model: "FittedModel | None", asked: str | None, dimensions: int, seed: int
) -> dict[str, Method]:
    methods = dict(scorers.BY_NEIGHBOURS)
    for name in EMBEDDERS:
        methods[name] = partial(scorers.embedded, method=name, dimensions=dimensions, seed=seed)
    if asked == LEARNED:
        return {LEARNED: _learned(snapshot, model)}
    if asked is not None:
        if asked not in methods:
            raise unknown("method for links", asked, [*methods, LEARNED])
        return {asked: methods[asked]}
    methods = {name: methods[name] for name in CONTESTANTS}
    with suppress(StgnnError):
        methods[LEARNED] = _learned(snapshot, model)
    return methods


def _learned(snapshot: Snapshot, model: "FittedModel | None") -> Method:
    if model is None:
        raise StgnnError("The learned adjacency is a model's. Give one with --model.")
    scorer = scorers.listed(model.learned_edges(LEARNED_NEIGHBOURS), snapshot.sensors)
    return lambda _: scorer


def _missing(snapshot: Snapshot, trial: Trial, method: Method, count: int) -> Links:
    """A pair that the edge list has at any time or distance was not forgotten."""
    scorer = method(trial.weights)
    best = scorer.best_pairs(count, trial.sensors, listed_pairs(snapshot))
    least = np.quantile(scorer.pairs(*trial.pairs.coords), MISSING_ABOVE)
    return best.where((best.weight >= least) & (best.weight > 0))


def _doubtful(trial: Trial, method: Method, count: int) -> Links:
    """Of equally doubtful links the heavier comes first, since it does more harm."""
    standings = trial.standings(method)
    order = np.lexsort((-trial.pairs.data, standings))
    order = order[standings[order] < DOUBTFUL_BELOW][:count]
    return Links(trial.pairs.row, trial.pairs.col, standings).where(order)
