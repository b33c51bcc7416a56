"""The four questions about one snapshot of a network."""

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from stgnn.settings import Settings
from stgnn.structure.communities import Communities, communities
from stgnn.structure.embedding import DIMENSIONS, USUAL_METHOD, Embeddings, embeddings
from stgnn.structure.importance import Importance, importance
from stgnn.structure.links import LinkReview, review_links
from stgnn.structure.snapshot import Snapshot

if TYPE_CHECKING:
    from stgnn.forecasting.fitted import FittedModel


class Options(Settings):
    dimensions: int = Field(DIMENSIONS, ge=1, le=1024)
    count: PositiveInt = 20
    issue_times: PositiveInt | None = None
    seed: int = Field(0, ge=0, lt=2**32)


class Structure:
    """Each method works out one answer, which has a `table` and the `notes` to read it by."""

    def __init__(self, snapshot: Snapshot, model: "FittedModel | None", options: Options) -> None:
        self.snapshot, self.model, self.options = snapshot, model, options

    def importance(self) -> Importance:
        """PageRank and betweenness, and with a model the MAE that a sensor's silence adds."""
        return importance(self.snapshot, self.model, self.options.issue_times, self.options.seed)

    def communities(self) -> Communities:
        """Louvain communities."""
        return communities(self.snapshot, self.options.seed)

    def embeddings(self, method: str | None = None) -> Embeddings:
        """Vectors and the most alike sensors, by node2vec, or else by gae, vgae or dgi."""
        options = self.options
        return embeddings(self.snapshot, method or USUAL_METHOD, options.dimensions, options.seed)

    def links(self, method: str | None = None) -> LinkReview:
        """Missing and doubtful links, by the method that best finds held-out ones, or by `method`.

        It may be jaccard, adamic-adar, an embedding method, or with a model, learned.
        """
        options = self.options.model_dump(exclude={"issue_times"})
        return review_links(self.snapshot, self.model, method, **options)
