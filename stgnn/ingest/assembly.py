"""Put the readings, the sensor table and the edges together as a new network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from stgnn.errors import StgnnError, some
from stgnn.graphs.recipe import GraphRecipe
from stgnn.ingest.companions import Companions
from stgnn.ingest.context import Context
from stgnn.ingest.formats import Input, Inputs
from stgnn.ingest.readings import Readings, read_readings
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source
from stgnn.network.dataset import make_dataset, variable_of
from stgnn.network.network import SensorNetwork


def read_files(
    readings: Inputs, sensors: Input | None, edges: Input | None, options: Mapping[str, Any]
) -> SensorNetwork:
    """`read`, for a caller that shows the notes itself."""
    reading, graph = split_options(options)
    source = Source(settings=ReadSettings.checked(reading))
    network = assemble(readings, sensors, edges, Context(source), GraphRecipe.checked(graph))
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


def assemble(
    given: Inputs, sensors: Input | None, edges: Input | None, context: Context, recipe: GraphRecipe
) -> SensorNetwork:
    source, notes = context.source, context.notes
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
            values = np.full(list(shape.values()), np.nan)
            blanks[name] = variable_of(tuple(shape), values, role=source.settings.role(name))
    if blanks:
        notes.append(f"The files have no {some(blanks)}, which counts as missing.")
    return blanks
