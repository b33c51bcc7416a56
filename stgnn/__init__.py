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
    from stgnn.api.networks import append, export, inspect, read, save
    from stgnn.api.tune import tune
    from stgnn.forecasting.embedding import embed
    from stgnn.network.network import SensorNetwork

__all__ = [
    "Forecaster",
    "SensorNetwork",
    "StgnnError",
    "append",
    "compare",
    "embed",
    "export",
    "inspect",
    "read",
    "save",
    "tune",
]
_HOMES = {
    "Forecaster": "api.forecaster",
    "SensorNetwork": "network.network",
    "compare": "api.compare",
    "tune": "api.tune",
    "embed": "forecasting.embedding",
}


def __getattr__(name: str) -> Any:
    # Torch takes seconds to import, so each name is imported when it is first used.
    if name not in __all__:
        raise AttributeError(f"module 'stgnn' has no attribute '{name}'")
    return getattr(import_module(f"stgnn.{_HOMES.get(name, 'api.networks')}"), name)
