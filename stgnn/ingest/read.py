"""Files, DataFrames or Datasets to a `SensorNetwork`."""

import logging
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
import xarray as xr

from stgnn.errors import StgnnError, some
from stgnn.folders import kind_of
from stgnn.graphs.recipe import Builder, GraphRecipe
from stgnn.ingest import settings as choices
from stgnn.ingest.companions import Companions
from stgnn.ingest.context import Context
from stgnn.ingest.formats import Input, Inputs
from stgnn.ingest.readings import Readings, read_readings
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source
from stgnn.network.dataset import make_dataset, notes_of
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.network.store import open_network

log = logging.getLogger(__name__)
Names = str | Sequence[str] | None


class Options(TypedDict, total=False):
    """The options of `stgnn ingest`. None stands for the default."""

    time: Names
    sensor: str | None
    sensor_from: str | None
    variable: str | None
    value: str | None
    target: Names
    past: Names
    known: Names
    channel: Names
    ignore: Names
    timezone: str | None
    step: str | timedelta | None
    start: Time | None
    since: Time | None
    until: Time | None
    day_first: bool | None
    time_format: str | None
    skipped_times: choices.SkippedTimes | None
    missing: str | float | Sequence[str | float] | None
    keep: float | Sequence[float] | None
    duplicates: choices.Duplicates | None
    aggregate: choices.Aggregate | None
    encoding: str | None
    separator: str | None
    decimal: choices.Decimal | None
    header_row: int | None
    sheet: str | None
    edge_values: choices.EdgeValues | None
    undirected: bool | None
    first_id: int | None
    graph: Builder | None
    neighbours: int | None
    radius: float | None
    rebuild_every: int | None
    trailing: int | None


def read(
    readings: Inputs,
    *,
    sensors: Input | None = None,
    edges: Input | None = None,
    **options: Unpack[Options],
) -> SensorNetwork:
    """Read a sensor network.

    Args:
        readings: A file, a folder, a DataFrame, an xarray Dataset, or a list of them, wide or
            long. The folder of a stored network is just opened.
        sensors: A table of ids with coordinates and other attributes.
        edges: An edge list of weights or distances, or a matrix.
        **options: As for `stgnn ingest`, such as `target="speed"`, `timezone="Europe/Paris"`,
            `step="1h"`, `missing=[-1]` and `graph="nearest"`. Most files need none.

    Raises:
        StgnnError: The input is wrong or can be read in two ways. The message names the option.
    """
    if (stored := _stored(readings)) is None:
        return _logged(read_files(readings, sensors, edges, options))
    if sensors is not None or edges is not None or any(v is not None for v in options.values()):
        raise StgnnError(
            "A stored network is opened as it is, without options. Ingest its files again."
        )
    return stored


def read_like(readings: Inputs, source: dict[str, Any]) -> SensorNetwork:
    """Read more readings with the settings, the grid and the variables of a `network.source`."""
    if (stored := _stored(readings)) is not None:
        return stored
    return _logged(_network(readings, None, None, Source.of(source), GraphRecipe()))


def read_files(
    readings: Inputs, sensors: Input | None, edges: Input | None, options: Mapping[str, Any]
) -> SensorNetwork:
    """`read`, for a caller that shows the notes itself."""
    reading, graph = split_options(options)
    source = Source(settings=ReadSettings.checked(reading))
    network = _network(readings, sensors, edges, source, GraphRecipe.checked(graph))
    if sensors is not None and (network.recipe.builder, network.builder) == ("auto", "correlation"):
        network.dataset.attrs["notes"].append(
            "The sensor table has no latitude and longitude, or x and y, to make the graph from."
        )
    if network.builder != "correlation":
        # A recipe that lacks its coordinates or edges is to fail now, and not in training.
        network.edge_list()
    return network


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that were set: those of `ReadSettings`, and those of `GraphRecipe`."""
    given = {"builder" if k == "graph" else k: v for k, v in options.items() if v is not None}
    graph = {name: given.pop(name) for name in GraphRecipe.model_fields if name in given}
    return given, graph


def _stored(readings: Inputs) -> SensorNetwork | None:
    one = readings[0] if isinstance(readings, list | tuple) and len(readings) == 1 else readings
    if isinstance(one, str | os.PathLike) and kind_of(Path(one)):
        return open_network(Path(one))
    return None


def _logged(network: SensorNetwork) -> SensorNetwork:
    for note in notes_of(network):
        log.warning(note)
    return network


def _network(
    given: Inputs, sensors: Input | None, edges: Input | None, source: Source, recipe: GraphRecipe
) -> SensorNetwork:
    context = Context(source)
    notes = context.notes
    companions = Companions(sensors, edges, context)
    readings = read_readings(given, companions, context)
    targets = [values for values in readings.variables.values() if values.attrs["role"] == "target"]
    if not any(np.isfinite(values.data).any() for values in targets):
        raise StgnnError(
            f"There is no reading of {some(source.settings.target)} in {source.files[0]}. "
            + " ".join(notes)
        )
    table, spare = companions.sensor_tables(readings.ids, readings.places)
    edge_list = companions.edge_list(readings.ids, readings.column_orders)
    variables = readings.variables | _absent_variables(readings, source, notes)
    dataset = make_dataset(readings.grid, variables, table, notes, readings.held | spare)
    return SensorNetwork(dataset, readings.grid, edge_list, recipe, source.as_json())


def _absent_variables(
    readings: Readings, source: Source, notes: list[str]
) -> dict[str, xr.Variable]:
    """Blanks for the remembered variables that these files lack."""
    blanks = {}
    for name in source.settings.named:
        if name not in readings.variables:
            shape = {"time": readings.steps} | (
                {} if name in source.shared else {"sensor": len(readings.ids)}
            )
            role = {"role": source.settings.role(name)}
            blanks[name] = xr.Variable(list(shape), np.full(list(shape.values()), np.nan), role)
    if blanks:
        notes.append(f"The files have no {some(blanks)}, which counts as missing.")
    return blanks
