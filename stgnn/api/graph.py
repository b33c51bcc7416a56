"""`stgnn.graph`: questions about the network itself. Only those that need torch import it."""

from typing import TYPE_CHECKING

from stgnn.ingest.read import read
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.structure.questions import Options, Structure
from stgnn.structure.snapshot import Snapshot

if TYPE_CHECKING:
    from stgnn.api.forecaster import Forecaster
    from stgnn.api.inputs import Data, File


def graph(
    network: "Data",
    model: "Forecaster | File | None" = None,
    *,
    at: Time | None = None,
    dimensions: int = 16,
    count: int = 20,
    issue_times: int | None = None,
    seed: int = 0,
) -> Structure:
    """The graph in force `at` a time, to ask for importance, communities, embeddings or links.

    `model` adds the cost of each sensor's silence, measured at so many `issue_times`, and its
    learned adjacency. At most `count` links are called missing, and as many doubtful.
    """
    sizes = {"dimensions": dimensions, "count": count, "issue_times": issue_times}
    options = Options.checked(sizes | {"seed": seed})
    if model is None:
        network = network if isinstance(network, SensorNetwork) else read(network)
        return Structure(Snapshot(network, at=at), None, options)

    from stgnn.api.forecaster import Forecaster

    model = model if isinstance(model, Forecaster) else Forecaster.load(model)
    return Structure(Snapshot(model.read(network), model.fitted, at), model.fitted, options)
