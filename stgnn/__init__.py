"""Forecast every sensor of a network.

network = stgnn.read("readings.csv", sensors="sensors.csv")
model = stgnn.Forecaster("graph-wavenet", horizon=12).fit(network, time_limit=120)
model.forecast(network)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stgnn.errors import StgnnError

if TYPE_CHECKING:
    from stgnn.api.compare import compare
    from stgnn.api.forecaster import Forecaster
    from stgnn.api.graph import graph
    from stgnn.api.impute import impute
    from stgnn.api.networks import append, export, inspect, read, save
    from stgnn.api.report import report
    from stgnn.api.tune import tune
    from stgnn.api.versions import compare_versions, promote, register, versions
    from stgnn.jobs.batch import batch
    from stgnn.jobs.live import forecast
    from stgnn.jobs.monitor import monitor
    from stgnn.jobs.pipeline import run
    from stgnn.network.network import SensorNetwork
    from stgnn.structure.embedding import embed

__all__ = [
    "Forecaster",
    "SensorNetwork",
    "StgnnError",
    "append",
    "batch",
    "compare",
    "compare_versions",
    "embed",
    "export",
    "forecast",
    "graph",
    "impute",
    "inspect",
    "monitor",
    "promote",
    "read",
    "register",
    "report",
    "run",
    "save",
    "tune",
    "versions",
]
_HOMES = {
    "Forecaster": "api.forecaster",
    "SensorNetwork": "network.network",
    "batch": "jobs.batch",
    "compare": "api.compare",
    "embed": "structure.embedding",
    "forecast": "jobs.live",
    "graph": "api.graph",
    "impute": "api.impute",
    "monitor": "jobs.monitor",
    "report": "api.report",
    "run": "jobs.pipeline",
    "tune": "api.tune",
    **dict.fromkeys(["compare_versions", "promote", "register", "versions"], "api.versions"),
}


def __getattr__(name: str) -> Any:
    # Torch takes seconds to import, so each name is imported when it is first used.
    if name not in __all__:
        raise AttributeError(f"module 'stgnn' has no attribute '{name}'")
    return getattr(import_module(f"stgnn.{_HOMES.get(name, 'api.networks')}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
