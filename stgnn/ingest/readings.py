"""From files to variables on a grid: the steps that a first ingest and every later read share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from stgnn.errors import StgnnError, some
from stgnn.ingest import cadence as cadences
from stgnn.ingest.formats import Inputs, list_inputs, open_input
from stgnn.ingest.gather import Gatherer
from stgnn.ingest.limits import check_size
from stgnn.ingest.period import refuse_strays, within_bounds
from stgnn.ingest.pieces import WHOLE_NETWORK, Piece
from stgnn.ingest.placing import OPEN_READINGS, Placed, Placer
from stgnn.ingest.sentinels import mask_sentinels
from stgnn.ingest.source import Source
from stgnn.ingest.table import Table
from stgnn.network.dataset import held_tables
from stgnn.network.grid import DAY, TimeGrid
from stgnn.network.network import SensorNetwork


@dataclass
class Readings:
    grid: TimeGrid
    steps: int
    ids: pd.Index
    variables: dict[str, xr.Variable]
    incomplete: dict[str, np.ndarray]
    """As in `Placed`."""
    held: dict[str, pd.DataFrame]
    places: list[pd.DataFrame]
    """Sensor attributes that the files state."""
    column_orders: list[list[str]]
    """The ids of each wide file, in its own order."""


def read_readings(
    given: Inputs,
    source: Source,
    notes: list[str],
    *,
    label_columns: Callable[[int], list[str]],
    apart: Sequence[object] = (),
    stored: SensorNetwork | None = None,
) -> Readings:
    """Fills in `source` and `notes`. A folder's files among `apart` are not readings."""
    inputs, skipped = list_inputs(given, apart)
    notes += skipped
    opened = [one for item in inputs for one in open_input(item, source.settings, "the readings")]
    if empty := [one.name for one in opened if isinstance(one, Table) and not one.sample[0]]:
        if len(empty) == len(opened):
            raise StgnnError(f"{empty[0]} has no rows below its header.")
        notes.append(f"There are no rows in {some(empty)}.")
        opened = [one for one in opened if one.name not in empty]
    files = Gatherer(source, label_columns, notes, stored)
    files.read(opened)
    pieces = within_bounds(files.pieces, source.settings, notes)
    mask_sentinels(pieces, source, notes)
    subject = opened[0].name + " and the other files" * (len(opened) > 1)

    stamps = cadences.count_stamps(pieces)
    refuse_strays(
        pieces, stamps.index, source.settings, stored and stored.grid.times([0, stored.steps - 1])
    )
    grid, reading_step = _grid(subject, pieces, source, appending=stored is not None)
    first, last = grid.ceil(stamps.index[[0, -1]])
    grid, steps = replace(grid, origin=grid.time(first)), int(last - first) + 1
    source.origin = source.origin or grid.origin.to_pydatetime()

    ids = _ids(pieces)
    names = sorted({piece.variable for piece in pieces})
    check_size(subject, steps, len(ids), len(names))
    earlier = held_tables(stored).get(OPEN_READINGS) if stored else None
    placed = {}
    for name in names:
        own = [piece for piece in pieces if piece.variable == name]
        columns = pd.Index([WHOLE_NETWORK]) if name in source.shared else ids
        # Inputs need not come as often as the targets do.
        fine = reading_step if source.settings.role(name) == "target" else None
        placer = Placer(own, grid, steps, columns, source.settings, fine, notes)
        placed[name] = placer.place(
            None if earlier is None else earlier[earlier["variable"] == name]
        )
    variables = {}
    for name, one in placed.items():
        values = one.values[:, 0] if name in source.shared else one.values
        attributes = files.attributes.get(name, {}) | {"role": source.settings.role(name)}
        variables[name] = xr.Variable(("time", "sensor")[: values.ndim], values, attributes)
    incomplete = {
        name: one.incomplete for name, one in placed.items() if one.incomplete is not None
    }
    held = _still_open(placed, earlier, grid)
    return Readings(
        grid, steps, ids, variables, incomplete, held, files.places, files.column_orders
    )


def _ids(pieces: Sequence[Piece]) -> pd.Index:
    used = [p.ids[pd.unique(p.sensor.ravel())] for p in pieces if not p.shared]
    return pd.Index([], dtype="str").append(used).unique().sort_values()


def _grid(
    subject: str, pieces: Sequence[Piece], source: Source, *, appending: bool
) -> tuple[TimeGrid, pd.Timedelta | None]:
    """The grid, and the step of the readings if several make one of its steps."""
    settings = source.settings
    targets = [piece for piece in pieces if piece.variable in settings.target]
    stamps = cadences.count_stamps(targets or pieces)
    cadence = cadences.find_cadence(targets, stamps, settings.timezone) if targets else None
    if source.origin and settings.step:
        grid = TimeGrid(pd.Timestamp(source.origin), settings.step, settings.timezone)
        if source.reading_step:
            steps = {source.reading_step, grid.step}
            cadences.check_same_step(cadence, steps, sparse_is_fine=appending)
        on_grid = (grid.times(grid.ceil(stamps.index)) == stamps.index).all()
        if cadence and cadence.duration == grid.duration and on_grid:
            return grid, None
    elif step := settings.step or (cadence and cadence.step):
        coarsens = bool(cadence and cadence.duration < cadences.duration_of(step))
        grid = cadences.find_grid(step, stamps, settings.timezone, coarsens=coarsens)
        source.settings = settings.changed(step=grid.step)
        if cadence and (cadence.regular or not coarsens):
            source.reading_step = cadence.step if coarsens else grid.step
        if source.needs_offsets and grid.duration >= DAY and not coarsens:
            raise StgnnError(
                f"{subject}: steps of {grid.step} follow the local calendar, and the times name "
                "no zone. Give it with --timezone."
            )
    else:
        raise StgnnError(f"{subject}: one time is too few to find the step. Give --step.")
    fine = cadences.duration_of(source.reading_step or grid.step)
    return grid, fine if fine < grid.duration else None


def _still_open(
    placed: dict[str, Placed], earlier: pd.DataFrame | None, grid: TimeGrid
) -> dict[str, pd.DataFrame]:
    parts = [
        one.open_readings.assign(variable=name)
        for name, one in placed.items()
        if one.open_readings is not None
    ]
    if not (parts := parts + ([] if earlier is None else [earlier])):
        return {}
    series = ["variable", "sensor_id"]
    rows = pd.concat(parts, ignore_index=True).drop_duplicates([*series, "time"])
    rows["step"] = grid.ceil(rows["time"])
    rows = rows[rows["step"] == rows.groupby(series)["step"].transform("max")]
    return {
        OPEN_READINGS: rows.drop(columns="step").sort_values([*series, "time"], ignore_index=True)
    }
