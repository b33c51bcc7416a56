"""Workbooks."""

from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa

from stgnn.errors import StgnnError, some, unknown
from stgnn.ingest import words
from stgnn.ingest.header import MOST_HEAD_ROWS, Row, is_comment, split_head
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, Table


def open_workbook(path: Path, settings: ReadSettings) -> list[Table]:
    """The sheet with the most data, and the others that have its columns."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = book.sheet_names
    if settings.sheet is not None and len(names) > 1:
        if (at := words.find(settings.sheet, names)) is None:
            raise unknown(f"sheet in {path} called", settings.sheet, names)
        names = [names[at]]
    tables = []
    for name in names:
        cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
        if any(map(any, rows := [list(map(_text, row)) for row in cells])):
            tables.append(_table(path, name, rows, settings))
    if not tables:
        raise StgnnError(f"{path} is empty.")
    main = max(tables, key=_data_cells)
    alike = [table for table in tables if _same_kind(table, main)]
    if others := [table.fields["sheet"] for table in tables if table not in alike]:
        main.notes.append(f"Left out the sheets {some(others)}. To read one, give --sheet.")
    return alike


def _table(path: Path, sheet: str, rows: list[Row], settings: ReadSettings) -> Table:
    name = f'{path}, sheet "{sheet}"'
    head = split_head(name, rows[:MOST_HEAD_ROWS], settings.header_row)
    body = {n: row for n, row in enumerate(rows, 1) if n > head.body_start and not is_comment(row)}
    columns = [
        pa.array([row[at] for row in body.values()], pa.string()) for at in range(len(head.columns))
    ]
    batch = Batch(pd.Index(list(body), dtype="int64"), columns)
    fields = head.fields | {"sheet": sheet}
    return Table(name, head.columns, lambda: iter([batch]), head.sample, "workbook", path, fields)


def _data_cells(table: Table) -> int:
    typed = zip(table.sample, table.kinds, strict=True)
    return sum(len(cells) for cells, kind in typed if kind in ("number", "date")) + table.has_header


def _same_kind(one: Table, other: Table) -> bool:
    """Sheets for other months may have gained or lost a few sensors."""
    ours, theirs = ({words.key(label) for label in table.columns} for table in (one, other))
    return 2 * len(ours & theirs) > max(len(ours), len(theirs))


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        return str(int(cell))
    if isinstance(cell, datetime):
        # Times are stored as fractions of a day, which filling a column down makes drift.
        nearest = (cell + timedelta(milliseconds=500)).replace(microsecond=0)
        return str(nearest if abs(nearest - cell) < timedelta(milliseconds=50) else cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
