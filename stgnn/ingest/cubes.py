"""Arrays of readings to pieces."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.context import Context
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.pieces import WHOLE_NETWORK, File, Piece, each_column, one_sensor
from stgnn.ingest.variables import Variables

PIECE_CELLS = 2**21


def read_cube(cube: Cube, ids: list[str], variables: Variables, context: Context) -> File:
    steps, zone = cube.shape[0], None
    if cube.times is None:
        times = context.counted_times(cube.name)(np.arange(steps))
    else:
        zone = cube.times.tz and str(cube.times.tz)
        times = (cube.times.tz_convert(None) if zone else cube.times).to_numpy("datetime64[us]")
    if np.isnat(times).any() or "" in ids:
        raise StgnnError(f"{cube.name} has a blank time or a blank id. Fill it in or remove it.")
    pieces, lines = [], pd.RangeIndex(1, steps + 1)
    size = max(1, PIECE_CELLS // len(ids))
    for name, values in _wanted(_without_estimates(cube, context), variables, context):
        sensors = each_column(ids) if values.ndim == 2 else one_sensor(WHOLE_NETWORK)
        for rows in (slice(start, start + size) for start in range(0, steps, size)):
            part = np.array(values[rows], np.float64).reshape(len(lines[rows]), -1)
            part[np.isinf(part)] = np.nan
            pieces.append(Piece(name, times[rows], part, sensors, lines[rows], cube.place))
    return File(cube.name, pieces, in_utc=bool(zone), utc_by_convention=True, zone=zone)


def _without_estimates(cube: Cube, context: Context) -> Cube:
    """Nor the arrays that mark them."""
    arrays = dict(cube.variables)
    for name, values in cube.variables.items():
        marks = arrays.get(mark := name + words.IMPUTED)
        if marks is None or marks.shape != values.shape:
            continue
        if (np.isin(marks, (0, 1)) | np.isnan(marks)).all():
            del arrays[mark]
            if marks.any() and not context.settings.ignores(mark):
                arrays[name] = np.where(marks == 1, np.nan, values)
                context.note_estimates(mark)
    return replace(cube, variables=arrays)


def _wanted(cube: Cube, variables: Variables, context: Context) -> Iterator[tuple[str, np.ndarray]]:
    for label, (own, values) in zip(_labels(cube, context), cube.variables.items(), strict=True):
        attributes = cube.attributes.get(own, {})
        # The Dataset of a network states its roles.
        is_new = not (variables.given(label) or context.source.remembered)
        if is_new and (role := attributes.get("role")) in ("past", "known"):
            context.settle(**{role: (*getattr(context.settings, role), label)})
        if values.ndim == 1 and not variables.given(label):
            variables.unused.add(label)
        elif name := variables.name(label):
            if attributes.get("units"):
                variables.units[name] = attributes["units"]
            yield name, values


def _labels(cube: Cube, context: Context) -> tuple[str, ...]:
    labels, settings = tuple(cube.variables), context.settings
    if cube.times is None and settings.channel:
        if len(settings.channel) != len(labels):
            raise StgnnError(f"{cube.name} has {len(labels)} variables. Give --channel for each.")
        return settings.channel
    # "value" is no name: either side may use it for what the other calls by its name.
    if len(labels) == len(settings.target) == 1 and "value" in (*labels, *settings.target):
        return labels if labels[0] in settings.named else settings.target
    return labels
