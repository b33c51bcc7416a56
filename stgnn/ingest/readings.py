"""From files to variables on a grid: the steps that a first ingest and every later read share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from stgnn.errors import StgnnError, some
from stgnn.ingest import alignment, words
from stgnn.ingest import cadence as cadences
from stgnn.ingest.companions import Companions
from stgnn.ingest.context import Context
from stgnn.ingest.formats import Inputs, list_inputs, open_input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.gather import Gatherer
from stgnn.ingest.limits import check_size
from stgnn.ingest.period import refuse_strays, within_bounds
from stgnn.ingest.pieces import WHOLE_NETWORK, Piece
from stgnn.ingest.placing import OPEN_READINGS, Placer
from stgnn.ingest.sentinels import mask_sentinels
from stgnn.ingest.source import Source
from stgnn.ingest.table import Table
from stgnn.network.dataset import held_tables, variable_of
from stgnn.network.grid import DAY, TimeGrid


@dataclass
class Readings:
    grid: TimeGrid
    steps: int
    ids: pd.Index
    places: list[pd.DataFrame]
    column_orders: list[list[str]]
    """Both as in `Gatherer`."""
    variables: dict[str, xr.Variable] = field(default_factory=dict)
    incomplete: dict[str, np.ndarray] = field(default_factory=dict)
    """As in `Placed`."""
    held: dict[str, pd.DataFrame] = field(default_factory=dict)
    """As in `held_tables`."""


def read_readings(given: Inputs, companions: Companions, context: Context) -> Readings:
    opened = _open(given, companions, context)
    subject = opened[0].name + (" and the other files" if len(opened) > 1 else "")
    files = Gatherer(context, companions.label_columns, companions.known_ids)
    pieces = _respelt(within_bounds(files.read(opened), context), context.expected_ids)
    source, stored = context.source, context.stored
    mask_sentinels(pieces, source, context.notes)

    times = pd.DatetimeIndex(cadences.count_stamps(pieces).index)
    refuse_strays(pieces, times, context)
    grid, reading_step = _grid(subject, pieces, source, appending=stored is not None)
    first, last = grid.ceil(times[[0, -1]])
    grid, steps = grid.starting_at(first), int(last - first) + 1
    source.origin = source.origin or grid.origin.to_pydatetime()
    source.keep_clock(grid)
    ids, names = _ids(pieces), sorted({piece.variable for piece in pieces})
    check_size(subject, steps, len(ids), len(names))

    readings = Readings(grid, steps, ids, files.places, files.column_orders)
    earlier = held_tables(stored).get(OPEN_READINGS) if stored else None
    open_readings = []
    for name in names:
        role, shared = context.settings.role(name), name in source.shared
        placed = Placer(
            [piece for piece in pieces if piece.variable == name],
            grid,
            steps,
            pd.Index([WHOLE_NETWORK]) if shared else ids,
            context.settings,
            # Inputs need not come as often as the targets do.
            reading_step if role == "target" else None,
            context.notes,
        ).place(None if earlier is None else earlier[earlier["variable"] == name])
        units = {"units": files.variables.units[name]} if name in files.variables.units else {}
        values = placed.values[:, 0] if shared else placed.values
        dimensions = ("time", "sensor")[: values.ndim]
        readings.variables[name] = variable_of(dimensions, values, role=role, **units)
        if placed.incomplete is not None:
            readings.incomplete[name] = placed.incomplete
        if placed.open_readings is not None:
            open_readings.append(placed.open_readings.assign(variable=name))
    if open_readings or earlier is not None:
        readings.held[OPEN_READINGS] = _still_open(pd.concat([*open_readings, earlier]), grid)
    return readings


def _open(given: Inputs, companions: Companions, context: Context) -> list[Table | Cube]:
    inputs, notes = list_inputs(given, apart=companions.given)
    context.notes += notes
    opened = [one for item in inputs for one in open_input(item, context.settings, "the readings")]
    if empty := [one.name for one in opened if isinstance(one, Table) and not one.sample[0]]:
        if len(empty) == len(opened):
            raise StgnnError(f"{empty[0]} has no rows below its header.")
        context.notes.append(f"There are no rows in {some(empty)}.")
    return [one for one in opened if one.name not in empty]


def _respelt(pieces: list[Piece], expected: Sequence[str]) -> list[Piece]:
    if len(expected):
        ids = _ids(pieces)
        spellings = dict(zip(ids, words.respelt(list(ids), expected), strict=True))
        for piece in pieces:
            own = pd.Index([spellings.get(id, id) for id in piece.sensors.ids], dtype="str")
            piece.sensors = piece.sensors._replace(ids=own)
    return pieces


def _ids(pieces: Sequence[Piece]) -> pd.Index:
    sensors = (piece.sensors for piece in pieces if not piece.shared)
    used = [ids[pd.unique(codes.ravel())] for ids, codes in sensors]
    return pd.Index([], dtype="str").append(used).unique().sort_values()


def _grid(
    subject: str, pieces: Sequence[Piece], source: Source, *, appending: bool
) -> tuple[TimeGrid, pd.Timedelta | None]:
    """The grid, and the step of the readings if several make one of its steps."""
    settings = source.settings
    targets = [piece for piece in pieces if piece.variable in settings.target]
    stamps = cadences.count_stamps(targets or pieces)
    cadence = cadences.find_cadence(targets, stamps, settings.timezone) if targets else None
    if grid := source.grid:
        grid = _on_proven_clock(grid, stamps, source) if targets else grid
        on_grid = (grid.times(grid.ceil(stamps.index)) == stamps.index).all()
        # A clock change can bring two times of the grid closer than a step.
        if cadence and cadence.duration <= grid.duration and on_grid:
            return grid, None
        if source.reading_step:
            steps = {source.reading_step, grid.step}
            cadences.check_same_step(cadence, steps, sparse_is_fine=appending)
    elif step := settings.step or (cadence and cadence.step):
        coarsens = bool(cadence and cadence.duration < cadences.duration_of(step))
        grid = alignment.find_grid(step, stamps, settings.timezone, coarsens=coarsens)
        source.clock_is_a_guess = not coarsens and alignment.may_keep_other_clock(grid, stamps)
        grid = _on_proven_clock(grid, stamps, source)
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


def _on_proven_clock(grid: TimeGrid, stamps: pd.Series, source: Source) -> TimeGrid:
    """A guess can be put right, since all earlier readings lie on both kinds of grid."""
    if source.clock_is_a_guess and (proven := alignment.proven_clock(grid, stamps)):
        grid, source.clock_is_a_guess = proven, False
    return grid


def _still_open(rows: pd.DataFrame, grid: TimeGrid) -> pd.DataFrame:
    """Of the new open readings and then the old, those in each sensor's newest step."""
    series = ["variable", "sensor_id"]
    rows = rows.drop_duplicates([*series, "time"]).sort_values([*series, "time"], ignore_index=True)
    steps = pd.Series(grid.ceil(rows["time"]))
    newest = steps.groupby([rows[name] for name in series]).transform("max")
    return rows[steps == newest].reset_index(drop=True)
