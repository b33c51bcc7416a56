"""Places with no sensor: reading them, and checking that the network surrounds them."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.graphs.builders import Places, coordinate_columns
from stgnn.ingest.formats import Input
from stgnn.ingest.sensors import ID, SensorFile
from stgnn.ingest.settings import ReadSettings
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)
Given = Input | dict[str, Sequence[float]]
"""A table like that of the sensors, or the coordinates of each name."""


def read_places(given: Given, network: SensorNetwork) -> pd.DataFrame:
    """Indexed by name, with the network's two columns of coordinates."""
    if not (columns := coordinate_columns(network.sensors)):
        raise StgnnError(
            "The network's sensors have no coordinates, so no place can be found among them. "
            "Ingest it with --sensors, a table with latitude and longitude, or x and y."
        )
    if isinstance(given, dict):
        source, table = "The places", _from_pairs(given, columns)
    else:
        source, table = _from_table(given, network)
    if table.empty or not set(columns) <= set(table):
        raise StgnnError(
            f"{source} must have names, and {' and '.join(columns)} as the sensors do."
        )
    table = table[columns]
    if len(blank := table.index[~np.isfinite(table).all(axis=1)]):
        raise StgnnError(f"{source}: add the coordinates of {some(blank)}.")
    _check_reach(table, network.sensors[columns].dropna())
    return table


def located(coordinates: pd.DataFrame) -> Places:
    return Places(coordinates.to_numpy(np.float64), geographic="latitude" in coordinates)


def _from_pairs(pairs: Mapping[str, Sequence[float]], columns: list[str]) -> pd.DataFrame:
    for name, pair in pairs.items():
        if np.shape(pair) != (2,) or np.asarray(pair).dtype.kind not in "iuf":
            raise StgnnError(f'The place "{name}" needs two numbers: {" and ".join(columns)}.')
    names = pd.Index(map(str, pairs), dtype="str", name=ID)
    return pd.DataFrame(list(pairs.values()), names, columns, float).sort_index()


def _from_table(given: Input, network: SensorNetwork) -> tuple[str, pd.DataFrame]:
    settings, notes = ReadSettings(timezone=network.grid.timezone), list[str]()
    file = SensorFile(given, settings, notes)
    table = file.attributes(pd.Index(file.ids_in_order(), dtype="str"), settings)
    for note in notes:
        log.warning(note)
    return file.name, table


def _check_reach(places: pd.DataFrame, sensors: pd.DataFrame) -> None:
    if len(sensors) < 2:
        raise StgnnError("A place needs two sensors with coordinates. Ingest more with --sensors.")
    network = located(sensors)
    radius = np.linalg.norm(network.points - network.points.mean(axis=0), axis=1).max()
    distance, swapped = (
        network.tree.query(located(it).points)[0]
        for it in (places, places.iloc[:, ::-1].set_axis(places.columns, axis=1))
    )
    if (far := distance > radius).any():
        bounds = (f"{name} from {it.min():g} to {it.max():g}" for name, it in sensors.items())
        mend = f"Give {' and then '.join(places)}: they seem swapped."
        raise StgnnError(
            f"Too far outside the network to estimate: {some(places.index[far])}. Its sensors have "
            f"{' and '.join(bounds)}. "
            + (mend if (swapped[far] <= radius).all() else "Check the coordinates.")
        )
    if (remote := distance > network.closest(1).weight.max()).any():
        log.warning(
            "Further from a sensor than any sensor is, so expect more than the error shown: %s.",
            some(places.index[remote]),
        )
