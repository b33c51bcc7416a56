"""What a model forecasts, and from what."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt

from stgnn.errors import StgnnError, some
from stgnn.features.seasons import Season
from stgnn.network.network import SensorNetwork
from stgnn.settings import Settings


class Task(Settings):
    """The sensors, variables and steps that a model is made for."""

    sensors: tuple[str, ...] = Field(min_length=1)
    targets: tuple[str, ...] = Field(min_length=1)
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    step: str
    timezone: str | None = None
    country: str | None = None
    window: PositiveInt
    horizon: PositiveInt
    seasons: tuple[Season, ...] = ()

    @property
    def ids(self) -> pd.Index:
        return _index(self.sensors)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.targets + self.past + self.known

    @property
    def rhythms(self) -> tuple[Season, ...]:
        """The seasons that the readings follow."""
        return tuple(season for season in self.seasons if season.repeats)

    def check(self, network: SensorNetwork) -> None:
        """Refuse data that is not what the model was trained on."""
        grid = network.grid
        if grid.duration != replace(grid, step=self.step).duration:
            raise StgnnError(
                f"The model was trained at a step of {self.step}, and the data has a step of "
                f"{grid.step}. Ingest with --step {self.step}."
            )
        if grid.timezone != self.timezone:
            mend = f"with --timezone {self.timezone}" if self.timezone else "without --timezone"
            raise StgnnError(
                f"The model's time zone is {self.timezone or 'not set'}, and the data's is "
                f"{grid.timezone or 'not set'}. Ingest {mend}."
            )
        if absent := [name for name in self.variables if name not in network.dataset]:
            raise StgnnError(
                f"The model needs the variable {some(absent)}, and the data has only "
                f"{some(network.dataset.data_vars)}. Name it with --target, --past or --known."
            )
        if not (network.sensors.index.get_indexer(self.ids) >= 0).any():
            raise StgnnError(
                f"None of the data's sensors ({some(network.sensors.index)}) is one of the "
                f"model's ({some(self.sensors)}). Check the ids."
            )


def aligned(
    network: SensorNetwork, sensors: ArrayLike, names: tuple[str, ...], start: int, stop: int
) -> np.ndarray:
    """Readings as (time, `sensors`, variable). A sensor that the network lacks is all missing."""
    columns = network.sensors.index.get_indexer(pd.Index(sensors))
    return network.readings(names, start, stop, columns)


@lru_cache(8)
def _index(ids: tuple[str, ...]) -> pd.Index:
    return pd.Index(ids, dtype="str")
