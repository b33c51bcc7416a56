"""Files, DataFrames or Datasets to a `SensorNetwork`.

The readers are imported only when there are files, so that a stored network opens quickly.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from stgnn.errors import StgnnError
from stgnn.folders import kind_of
from stgnn.graphs.recipe import Builder, GraphRecipe
from stgnn.network.dataset import notes_of
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.network.store import open_network

if TYPE_CHECKING:
    from stgnn.ingest import settings as choices
    from stgnn.ingest.formats import Input, Inputs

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
        from stgnn.ingest.assembly import read_files

        return _logged(read_files(readings, sensors, edges, options))
    if sensors is not None or edges is not None or any(v is not None for v in options.values()):
        raise StgnnError(
            "A stored network is opened as it is, without options. Ingest its files again."
        )
    return stored


def read_like(
    readings: Inputs, source: dict[str, Any], sensors: Sequence[str] = ()
) -> SensorNetwork:
    """Read more readings with the settings, the grid and the variables of a `network.source`.

    An id that differs from one of `sensors` only in letter case takes its spelling.
    """
    if (stored := _stored(readings)) is not None:
        return stored
    from stgnn.ingest.assembly import assemble
    from stgnn.ingest.context import Context
    from stgnn.ingest.source import Source

    context = Context(Source.of(source), expected_ids=sensors)
    return _logged(assemble(readings, None, None, context, GraphRecipe()))


def _stored(readings: Inputs) -> SensorNetwork | None:
    one = readings[0] if isinstance(readings, list | tuple) and len(readings) == 1 else readings
    if isinstance(one, str | os.PathLike) and kind_of(Path(one)):
        return open_network(Path(one))
    return None


def _logged(network: SensorNetwork) -> SensorNetwork:
    for note in notes_of(network):
        log.warning(note)
    return network
