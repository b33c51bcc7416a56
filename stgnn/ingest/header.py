"""Find the header among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.numbers import as_number
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Kind, Table, kind_of_cell, kind_of_column, sample_size

Row = list[str]
MOST_HEAD_ROWS = 500
_TIME_WORDS = "time date datetime timestamp"


class Head(NamedTuple):
    columns: list[str]
    body_start: int
    """The number of rows before the data."""
    fields: dict[str, str]
    sample: list[list[str]]


def split_head(name: str, rows: Sequence[Row], header_row: int | None) -> Head:
    """`header_row` counts from 1, is 0 for no header, and is None to have it found."""
    filled = {at: row for at, row in enumerate(rows) if any(cell.strip() for cell in row)}
    if not filled:
        raise StgnnError(f"{name} is empty.")
    if header_row and header_row - 1 not in filled:
        raise StgnnError(f"{name} has no header at row {header_row}. Change --header-row.")
    header = _find_header(filled) if header_row is None else header_row - 1
    body = [row for at, row in filled.items() if at > header and not is_comment(row)]
    if header < 0:
        width = Counter(map(len, body or filled.values())).most_common(1)[0][0]
        body = [row for row in body if len(row) == width] or body
    columns = [words.tidy(cell) for cell in rows[header]] if header >= 0 else [""] * width
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else len(columns)
    # Either the header or the rows may end in a separator that the other lacks.
    while len(columns) > usual and not columns[-1]:
        columns.pop()
    if usual == len(columns) + 1 and header >= 0:
        trailing = all(not row[-1].strip() for row in body if len(row) == usual)
        columns = [*columns, ""] if trailing else columns
    cells = [_padded(row, len(columns)) for row in body[: sample_size(len(columns))]]
    sample = [[row[at].strip() for row in cells] for at in range(len(columns))]
    return Head(columns, header + 1, _fields(rows[: max(header, 0)]), sample)


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#") and not any(map(_is_data, row[1:]))


def _is_data(cell: str) -> bool:
    return kind_of_cell(cell) in ("number", "date")


def _find_header(rows: dict[int, Row]) -> int:
    """The fullest row above the data, where data is whatever looks like the later rows."""
    later = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, later)).most_common(1)[0][0]
    later = [row for row in later if len(row) == width][-sample_size(width) :]
    kinds = [kind_of_column(cells) for cells in zip(*later, strict=True)]
    if not any(_fits(row, kinds) for row in later):
        return max(rows, key=lambda at: _filled(rows[at]))
    usual = median(map(_filled, later))
    candidates, run = [], 0
    for at, row in rows.items():
        fits, wide_enough = _fits(row, kinds), _filled(row) >= max(usual / 2, min(usual, 2))
        if wide_enough and not fits and at < max(rows):
            candidates.append(at)
        run = run + 1 if fits else 0
        # A line such as "Exported, 2024-01-31" can pass for data, but hardly three in a row.
        if run == 3 or (fits and wide_enough and "text" not in map(kind_of_cell, row)):
            break
    best = max(candidates, key=lambda at: (*_header_merit(rows[at], kinds), at), default=-1)
    # Files that were joined end to end repeat their header.
    return next((at for at in candidates if rows[at] == rows[best]), -1)


def _fits(row: Row, kinds: list[Kind]) -> bool:
    if any(cell.strip().lower() in _TIME_WORDS.split() for cell in row):
        return False
    pairs = list(zip(map(kind_of_cell, _padded(row, len(kinds))), kinds, strict=True))
    typed = [(cell, column) for cell, column in pairs if column not in ("blank", "text")]
    dates = [cell for cell, column in typed if column == "date"]
    if dates and len(typed) > len(dates) and "date" in dates and len(row) >= len(kinds):
        return "text" not in dates and 2 * _filled(row) > 1
    agree = any(cell == column for cell, column in typed)
    # The header over an index of dates may be blank, with ids that look like readings beside it.
    unnamed_index = pairs[0] == ("blank", "date")
    return agree and not unnamed_index and all(cell in (column, "blank") for cell, column in typed)


def _header_merit(row: Row, columns: list[Kind]) -> tuple[int, ...]:
    kinds = list(map(kind_of_cell, row))
    over_dates = [cell for cell, kind in zip(row, columns, strict=False) if kind == "date"]
    names_time = (
        any(words.is_one_of(_TIME_WORDS, cell) for cell in over_dates) and "date" not in kinds
    )
    distinct = len({cell.strip() for cell in row} - {""})
    known = any(words.is_one_of(f"{_TIME_WORDS} {words.SENSOR}", cell) for cell in row)
    return not row[0].startswith("# "), names_time, distinct, known, kinds.count("text")


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _padded(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))


def _fields(rows: Sequence[Row]) -> dict[str, str]:
    fields = {}
    for row in rows:
        cells = [cell for cell in row if cell.strip()]
        label, *value = (
            cells[0].replace("=", ":", 1).split(":", 1) if len(cells) == 1 else cells or [""]
        )
        if len(value) == 1 and value[0].strip():
            fields[words.tidy(label.strip("#: "))] = words.tidy(value[0])
    return fields


def with_numeric_header(table: Table, settings: ReadSettings) -> Table:
    """Over readings without times, a header of numeric ids looks like one more row of them."""
    if table.has_header or table.path is None or settings.header_row == 0 or "date" in table.kinds:
        return table
    first = [cells[0] for cells in table.sample]
    ids = first[1:] if first[0] == "" else first
    if len(ids) < 2 or not all(map(str.isdecimal, ids)) or len(set(ids)) < len(ids):
        return table
    numbers = list(map(int, ids))
    below = [as_number(cell) or 0.0 for cells in table.sample[-len(ids) :] for cell in cells[1:]]
    fractions = sum(not value.is_integer() for value in below) > len(below) / 4
    counted = len(ids) > 3 and numbers == list(range(numbers[0], numbers[0] + len(ids)))
    padded = any(id[0] == "0" != id for id in ids)
    if not (
        padded
        or counted
        or min(numbers) > 2 * max(below, default=0)
        or (fractions and len(ids) > 9)
    ):
        raise StgnnError(
            f"{table.name}: its first row ({', '.join(ids[:3])}, ...) may hold ids or readings. "
            "Add --header-row 1 for ids, or --header-row 0 for readings."
        )
    line = next(batch.lines[0] for batch in table.batches() if len(batch.lines))
    return replace(
        table,
        columns=first,
        sample=[cells[1:] for cells in table.sample],
        batches=lambda: (batch.where(batch.lines > line) for batch in table.batches()),
    )
