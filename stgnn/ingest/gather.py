"""Read all files of one command into pieces in UTC, with one name for each variable."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.clock import to_utc
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.header import with_numeric_header
from stgnn.ingest.layout import Layout, find_layouts, given_name
from stgnn.ingest.limits import check_size
from stgnn.ingest.pieces import WHOLE_NETWORK, Piece, TableReader, each_column, one_sensor
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source
from stgnn.ingest.table import Table
from stgnn.ingest.times import DateOrder, TimeReader
from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork

CUBE_PIECE_CELLS = 2**21
T = TypeVar("T")


@dataclass(eq=False)
class File:
    """A file's pieces, and what it says about their times."""

    name: str
    pieces: list[Piece]
    in_utc: bool = False
    utc_by_convention: bool = False
    zone: str | None = None
    has_local_offsets: bool = False


@dataclass
class Gatherer:
    """`label_columns` gives the ids of so many unlabelled columns. `source` is filled in as
    the files settle it."""

    source: Source
    label_columns: Callable[[int], list[str]]
    notes: list[str]
    stored: SensorNetwork | None
    pieces: list[Piece] = field(default_factory=list, init=False)
    places: list[pd.DataFrame] = field(default_factory=list, init=False)
    """Sensor attributes that the readings state, each with a `sensor_id` column."""
    attributes: dict[str, dict[str, str]] = field(default_factory=dict, init=False)
    column_orders: list[list[str]] = field(default_factory=list, init=False)
    _marks: set[str] = field(default_factory=set, init=False)
    _spellings: dict[str, str] = field(default_factory=dict, init=False)
    _unused_variables: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self.known_ids = set(self.stored.sensors.index if self.stored else [])

    @property
    def settings(self) -> ReadSettings:
        return self.source.settings

    def read(self, opened: Sequence[Table | Cube]) -> None:
        tables = [with_numeric_header(t, self.settings) for t in opened if isinstance(t, Table)]
        cubes = [one for one in opened if isinstance(one, Cube)]
        layouts, rule = find_layouts(tables, self.source)
        dated = {layout.table: layout.time.date[0] for layout in layouts if layout.time}
        order = DateOrder(self.settings.day_first, dated)
        files = [self._table(layout, order) for layout in layouts] + list(map(self._cube, cubes))
        self._to_one_zone(files)
        self._report(layouts, cubes)
        self._settle(
            layouts, sensor_from=rule, day_first=_only(order.used), decimal=_only(self._marks)
        )
        self._settle_variables()

    def _table(self, layout: Layout, order: DateOrder) -> File:
        table, settings = layout.table, self.settings
        if not table.has_header and layout.sensors:
            layout.sensors = dict(
                zip(layout.sensors, self._labels(len(layout.sensors)), strict=True)
            )
        elif layout.sensors:
            ids = words.respelt(list(layout.sensors.values()), self.known_ids)
            layout.sensors = dict(zip(layout.sensors, ids, strict=True))
        if layout.sensors:
            self.known_ids.update(layout.sensors.values())
            self.column_orders.append(list(layout.sensors.values()))
        layout.variables = {
            at: name and self._spelling(name) for at, name in layout.variables.items()
        }
        times = layout.time and TimeReader(table, layout.time, settings.time_format, order)
        reader = TableReader(layout, settings, times or self._counted_times(table.name), self._name)
        pieces = []
        for piece in reader.pieces():
            check_size(table.name, 0, len(piece.ids), 0)
            pieces.append(piece)
        self.places += reader.places
        if reader.summary_rows:
            self.notes.append(f"Left out a row of totals: {table.place(reader.summary_rows[0])}.")
        if table.separator not in (None, ",") and reader.numbers.proven:
            self._marks.add(reader.numbers.mark)
        if times is None:
            return File(table.name, pieces, in_utc=bool(settings.timezone))
        labelled_utc = any(words.mentions("utc gmt", table.columns[at]) for at in times.columns.all)
        in_utc = bool(times.in_utc) or labelled_utc
        return File(
            table.name, pieces, in_utc, table.utc_by_convention, times.zone, times.has_local_offsets
        )

    def _cube(self, cube: Cube) -> File:
        variables = self._cube_variables(cube)
        steps, count = next(values.shape for values in cube.variables.values() if values.ndim == 2)
        ids = cube.ids or self._labels(count)
        self.column_orders.append(ids)
        self.places.append(cube.sensors.reindex(range(count)).assign(sensor_id=ids))
        if cube.times is None:
            times, zone = self._counted_times(cube.name)(np.arange(steps)), None
        else:
            zone = cube.times.tz and str(cube.times.tz)
            times = (cube.times.tz_convert(None) if zone else cube.times).to_numpy("datetime64[us]")
        if np.isnat(times).any():
            raise StgnnError(
                f"{cube.place(int(np.isnat(times).argmax()) + 1)} is blank. Remove it."
            )
        pieces, lines = [], pd.RangeIndex(1, steps + 1)
        for name, values in variables.items():
            sensors = each_column(ids) if values.ndim == 2 else one_sensor(WHOLE_NETWORK)
            for start in range(0, steps, size := max(1, CUBE_PIECE_CELLS // count)):
                rows = slice(start, start + size)
                part = np.array(values[rows], np.float64).reshape(len(lines[rows]), -1)
                part[np.isinf(part)] = np.nan
                pieces.append(
                    Piece(name, times[rows], part, lines=lines[rows], place=cube.place, **sensors)
                )
        return File(cube.name, pieces, bool(zone), utc_by_convention=True, zone=zone)

    def _cube_variables(self, cube: Cube) -> dict[str, np.ndarray]:
        labels, settings = list(cube.variables), self.settings
        if cube.times is None and settings.channel:
            if len(settings.channel) != len(labels):
                raise StgnnError(
                    f"{cube.name} has {len(labels)} variables. Give --channel for each."
                )
            labels = list(settings.channel)
        elif labels == ["value"] and len(settings.target) == 1:
            labels = list(settings.target)
        variables = {}
        for label, (own, values) in zip(labels, cube.variables.items(), strict=True):
            attributes = cube.attributes.get(own, {})
            role = attributes.get("role")
            if (
                role in ("past", "known")
                and not self.source.remembered
                and not given_name(label, settings.named)
            ):
                self._update(**{role: (*getattr(self.settings, role), label)})
            is_input = given_name(label, (*self.settings.past, *self.settings.known))
            if values.ndim == 1 and not is_input:
                self._unused_variables.add(label)
            elif name := self._name(label):
                variables[name] = values
                self.attributes[name] = {k: v for k, v in attributes.items() if k == "units" and v}
        return variables

    def _name(self, label: str) -> str | None:
        """The name of the variable that a file calls so, or None if it is not wanted."""
        name = given_name(label, self.settings.named)
        if name is None and self.settings.target:
            self._unused_variables.add(label)
            return None
        return name or self._spelling(label)

    def _spelling(self, name: str) -> str:
        if name in self.settings.named:
            return name
        return self._spellings.setdefault(name.casefold(), name)

    def _labels(self, count: int) -> list[str]:
        ids = self.source.column_ids or self.label_columns(count)
        if len(ids) != count:
            raise StgnnError(
                f"The readings have {count} columns without labels, and those before had "
                f"{len(ids)}. Add a header with the ids."
            )
        self.source.column_ids = ids
        return ids

    def _counted_times(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        settings = self.settings
        if not (settings.start and settings.step):
            raise StgnnError(
                f"{name} has no times. Give the first time and the step when you ingest it: "
                '--start "2024-01-01 00:00" --step 5min.'
            )
        grid = TimeGrid(pd.Timestamp(0), settings.step, settings.timezone)
        grid = replace(grid, origin=grid.parse(settings.start))
        return lambda rows: grid.times(rows).to_numpy()

    def _to_one_zone(self, files: list[File]) -> None:
        zone = self.settings.timezone
        aware = [file for file in files if file.in_utc]
        local = [f for f in files if f.pieces and not f.in_utc and not f.utc_by_convention]
        if aware and zone is None:
            if self.source.remembered:
                raise StgnnError(
                    f"{aware[0].name} has times with a UTC offset, and the network has no time "
                    "zone. Leave the offsets out, or ingest everything again with --timezone."
                )
            zone = _only({file.zone for file in aware if re.match("[A-Za-z]", file.zone or "")})
            self.source.needs_offsets = not zone and any(
                f.has_local_offsets or f.zone for f in aware
            )
            self._update(timezone=(zone := zone or "UTC"))
            if local:
                raise _zone_unknown(local[0])
            if self.source.needs_offsets:
                self.notes.append(
                    "The times have offsets but name no zone, so the network is in UTC. For local hours and days, add --timezone."
                )
        if local and self.source.needs_offsets:
            raise _zone_unknown(local[0])
        for file in files:
            if zone and file in local:
                file.pieces = to_utc(file.pieces, zone, self.settings, self.notes, self.stored)
            self.pieces += file.pieces

    def _report(self, layouts: list[Layout], cubes: list[Cube]) -> None:
        groups: dict[str, list[str]] = {}
        for layout in layouts:
            groups.setdefault(layout.describe(), []).append(layout.table.name)
            self.notes += layout.table.notes
        for cube in cubes:
            groups.setdefault(f"{cube.format}; arrays of {some(cube.variables)}", []).append(
                cube.name
            )
        self.source.files = [
            f"{names[0]}{f' and {len(names) - 1:,} more' * (len(names) > 1)}: {how}"
            for how, names in list(groups.items())[:20]
        ]
        if left_out := sorted({label for layout in layouts for label in layout.left_out}):
            self.notes.append(f"Left out the columns {some(left_out, 8)}.")
        if self._unused_variables:
            self.notes.append(f"Left out the variables {some(sorted(self._unused_variables), 8)}.")

    def _settle(self, layouts: list[Layout], **found: object) -> None:
        """Remember what was inferred, wherever all files agree."""
        times = {tuple(map(one.table.label, one.time.all)) for one in layouts if one.time}
        sensors = {one.table.label(one.sensor) for one in layouts if one.sensor is not None}
        variables = {one.table.label(one.variable) for one in layouts if one.variable is not None}
        found |= {"time": _only(times), "sensor": _only(sensors), "variable": _only(variables)}
        unset = {name for name in found if getattr(self.settings, name) in (None, ())}
        self._update(**{name: found[name] for name in unset if found[name] is not None})

    def _settle_variables(self) -> None:
        source = self.source
        self.pieces = [
            piece.for_whole_network() if piece.variable in source.shared else piece
            for piece in self.pieces
            if len(piece.times)
        ]
        found = sorted({piece.variable for piece in self.pieces})
        absent = [name for name in self.settings.named if name not in found]
        if absent and (not source.remembered or (self._unused_variables and not found)):
            raise StgnnError(
                f"The files have no variable {some(absent)}. They have "
                f"{some([*found, *sorted(self._unused_variables)], 20)}. {' '.join(self.notes)}".strip()
            )
        if not found:
            raise StgnnError(f"There are no rows of readings in {source.files[0]}.")
        if taken := [name for name in found if name in ("time", "sensor", "sensor_id")]:
            raise StgnnError(f'A variable cannot be called "{taken[0]}". Rename it.')
        if not self.settings.target:
            self._update(target=[name for name in found if self.settings.role(name) == "target"])
        if not self.settings.target:
            raise StgnnError(f"The files hold only the inputs {some(found)}. Name a --target.")
        for piece in self.pieces:
            if piece.shared and piece.variable not in source.shared:
                others = (p for p in self.pieces if p.variable == piece.variable and not p.shared)
                if self.settings.role(piece.variable) == "target" or any(others):
                    raise StgnnError(
                        f'{piece.place(piece.lines[0])}: "{piece.variable}" has no sensor. Name '
                        "the column of ids with --sensor, or take the id with --sensor-from file."
                    )
                source.shared = [*source.shared, piece.variable]

    def _update(self, **changes: object) -> None:
        self.source.settings = self.settings.changed(**changes)


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None


def _zone_unknown(file: File) -> StgnnError:
    return StgnnError(
        f"{file.name} has times without a UTC offset, and other readings have one. "
        "Write the offsets, or name the zone with --timezone when you ingest."
    )
