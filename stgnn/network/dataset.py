"""Assemble the Dataset of a `SensorNetwork`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork


def variable_of(dimensions: tuple[str, ...], values: np.ndarray, **attributes: str) -> xr.Variable:
    # xarray's checks of a plain array import Dask, which takes a quarter of a second.
    return xr.Variable(dimensions, values, attributes, fastpath=True)


def make_dataset(
    grid: TimeGrid,
    variables: Mapping[str, xr.Variable],
    sensors: pd.DataFrame,
    notes: Sequence[str],
    held: Mapping[str, pd.DataFrame],
) -> xr.Dataset:
    """`notes` say what reading the files left out or changed. `held` is as in `held_tables`."""
    steps = next(iter(variables.values())).sizes["time"]
    coordinates = {
        "time": grid.times(np.arange(steps)),
        "sensor": sensors.index.astype(object).rename(None),
        **{
            str(name): variable_of(("sensor",), column.to_numpy())
            for name, column in sensors.items()
        },
    }
    dataset = xr.Dataset(
        dict(sorted(variables.items())), coordinates, {"notes": list(dict.fromkeys(notes))}
    )
    dataset.encoding["held"] = dict(held)
    return dataset


def notes_of(network: SensorNetwork) -> list[str]:
    return list(network.dataset.attrs.get("notes", []))


def held_tables(network: SensorNetwork) -> dict[str, pd.DataFrame]:
    """Input that is no part of the network yet, and that the store keeps for a later append."""
    return dict(network.dataset.encoding.get("held", {}))
