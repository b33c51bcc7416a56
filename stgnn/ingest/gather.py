"""Read all files of one command into pieces in UTC."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.clock import to_one_zone
from stgnn.ingest.context import Context
from stgnn.ingest.cubes import read_cube
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.header import with_numeric_header
from stgnn.ingest.layout import Layout
from stgnn.ingest.layouts import find_layouts
from stgnn.ingest.pieces import File, Piece
from stgnn.ingest.rows import TableReader
from stgnn.ingest.table import Table
from stgnn.ingest.times import DateOrder
from stgnn.ingest.variables import Variables

T = TypeVar("T")
MOST_DESCRIPTIONS = 20


class Gatherer:
    """`label_columns` gives the ids of so many unlabelled columns. A header's ids take the
    spelling of the `known_ids`."""

    def __init__(
        self, context: Context, label_columns: Callable[[int], list[str]], known_ids: Iterable[str]
    ) -> None:
        self.context, self.label_columns, self.known_ids = context, label_columns, set(known_ids)
        self.variables = Variables(context)
        self.places: list[pd.DataFrame] = []
        """Sensor attributes that the readings state, each with a `sensor_id` column."""
        self.column_orders: list[list[str]] = []
        """The ids of each wide file, in its own order."""
        self._decimal_marks: set[str] = set()

    def read(self, opened: Sequence[Table | Cube]) -> list[Piece]:
        settings = self.context.settings
        tables = [with_numeric_header(one, settings) for one in opened if isinstance(one, Table)]
        cubes = [one for one in opened if isinstance(one, Cube)]
        layouts, rule = find_layouts(tables, self.context)
        dated = {layout.table: layout.time.date[0] for layout in layouts if layout.time}
        order = DateOrder(settings.day_first, dated)
        files = [self._table(layout, order) for layout in layouts] + list(map(self._cube, cubes))
        pieces = [piece for piece in to_one_zone(files, self.context) if len(piece.times)]
        self._describe(layouts, cubes)
        self._remember(layouts, sensor_from=rule, day_first=_only(order.used))
        return self.variables.settle(pieces)

    def _table(self, layout: Layout, order: DateOrder) -> File:
        if layout.sensors:
            header = list(layout.sensors.values())
            labelled = layout.table.has_header
            ids = words.respelt(header, self.known_ids) if labelled else self._labels(len(header))
            layout.sensors = dict(zip(layout.sensors, ids, strict=True))
            self.known_ids.update(ids)
            self.column_orders.append(ids)
        reader = TableReader(layout, order, self.variables.name, self.context)
        file = reader.read()
        self.places += reader.places
        if layout.table.separator not in (None, ",") and reader.numbers.proven:
            self._decimal_marks.add(reader.numbers.mark)
        return file

    def _cube(self, cube: Cube) -> File:
        ids = cube.ids or self._labels(cube.shape[1])
        self.column_orders.append(ids)
        self.places.append(cube.sensors.reindex(range(len(ids))).assign(sensor_id=ids))
        return read_cube(cube, ids, self.variables, self.context)

    def _labels(self, count: int) -> list[str]:
        source = self.context.source
        source.column_ids = source.column_ids or self.label_columns(count)
        if len(source.column_ids) != count:
            raise StgnnError(
                f"The readings have {count} columns without labels, and those before had "
                f"{len(source.column_ids)}. Add a header with the ids."
            )
        return source.column_ids

    def _describe(self, layouts: list[Layout], cubes: list[Cube]) -> None:
        described = [(layout.table.name, layout.describe()) for layout in layouts]
        described += [(cube.name, f"{cube.format} of {some(cube.variables)}") for cube in cubes]
        alike: dict[str, list[str]] = {}
        for name, how in described:
            alike.setdefault(how, []).append(name)
        self.context.source.files = [
            f"{first} and {len(more):,} more: {how}" if more else f"{first}: {how}"
            for how, (first, *more) in list(alike.items())[:MOST_DESCRIPTIONS]
        ]
        notes = self.context.notes
        notes += [note for layout in layouts for note in layout.table.notes]
        if left_out := sorted({label for layout in layouts for label in layout.left_out}):
            notes.append(f"Left out the columns {some(left_out, 8)}.")

    def _remember(self, layouts: list[Layout], **found: object) -> None:
        """What was inferred becomes a setting, wherever all files agree."""
        times = {tuple(map(one.table.label, one.time.all)) for one in layouts if one.time}
        found |= {"time": _only(times), "decimal": _only(self._decimal_marks)}
        for job in ("sensor", "variable"):
            columns = ((one.table, getattr(one, job)) for one in layouts)
            found[job] = _only({table.label(at) for table, at in columns if at is not None})
        unset = [name for name in found if getattr(self.context.settings, name) in (None, ())]
        self.context.settle(**{name: found[name] for name in unset if found[name] is not None})


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
