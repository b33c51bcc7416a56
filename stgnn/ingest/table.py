"""A table of any format: a header, and rows that arrive in batches."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stgnn.errors import StgnnError, some
from stgnn.ingest import words

Kind = Literal["blank", "number", "date", "clock", "text"]
SAMPLE_ROWS = 200
SAMPLE_CELLS = 20_000

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
    "oct(ober)?|(nov|dec)(ember)?)"
)
_KINDS: dict[Kind, re.Pattern[str]] = {
    "date": re.compile(
        r"([a-z]+,? )?(\d{4}[-/.]\d\d?[-/.]\d\d?(?![\d,])|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}(?![\d,])|"
        rf"\d{{4}}[-/]\d\d$|\d{{8}}[T ]\d\d|(\d+(st|nd|rd|th)?[-/. ]*)?{_MONTH}[-/., ]+\d\d?)",
        re.IGNORECASE,
    ),
    "clock": re.compile(r"\d\d?:\d\d(?![\d:.]*\s*-)|\d{1,4} ?(utc|gmt|z|[ap]m)$", re.IGNORECASE),
    "number": re.compile(r"[-+\u2212]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf(inity)?)$", re.IGNORECASE),
}


@lru_cache(maxsize=2**12)
def kind_of_cell(cell: str) -> Kind:
    if (cell := cell.strip()).lower() in words.NO_VALUE:
        return "blank"
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(cell)), "text")


def kind_of_column(cells: Sequence[str]) -> Kind:
    """Text gives way to other kinds, since a column of readings may hold words for "no value"."""
    kinds = [kind_of_cell(cell) for cell in cells]
    typed = max(_KINDS, key=kinds.count)
    if kinds.count(typed) and (typed == "number" or 3 * kinds.count(typed) >= kinds.count("text")):
        return typed
    return "text" if "text" in kinds else "blank"


class Batch(NamedTuple):
    """Some rows. `lines` has the number by which a user finds each in the file."""

    lines: pd.Index
    columns: list[pa.Array]

    def where(self, keep: np.ndarray) -> "Batch":
        mask = pa.array(keep)
        return Batch(self.lines[keep], [column.filter(mask) for column in self.columns])

    def text(self, column: int) -> tuple[np.ndarray, list[str]]:
        """A column as codes into its distinct values, which are tidy text."""
        cells = as_text(self.columns[column]).dictionary_encode()
        return cells.indices.to_numpy(), [words.tidy(cell) for cell in cells.dictionary.to_pylist()]

    def cell(self, row: int, column: int) -> str:
        return as_text(self.columns[column].slice(row, 1))[0].as_py().strip()


@dataclass(eq=False)
class Table:
    name: str
    columns: list[str]
    """The header. All are blank where the table has none."""
    batches: Callable[[], Iterator[Batch]]
    sample: list[list[str]]
    """The first cells of each column, as text."""
    format: str
    path: Path | None = None
    fields: dict[str, str] = field(default_factory=dict)
    """Labelled values from above the header."""
    separator: str | None = None
    utc_by_convention: bool = False
    """Whether times without an offset are in UTC, and not in the zone of the network."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def kinds(self) -> list[Kind]:
        return [kind_of_column(cells) for cells in self.sample]

    @property
    def has_header(self) -> bool:
        return any(self.columns)

    def place(self, line: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"

    def label(self, column: int) -> str:
        return self.columns[column] or f"column {column + 1}"

    def column(self, name: str, option: str) -> int:
        """The column that a user named."""
        if (found := words.find(name, [self.label(at) for at in range(len(self.columns))])) is None:
            raise StgnnError(
                f'{self.name} has no column "{name}" for {option}. '
                f"Its columns are {some(map(self.label, range(len(self.columns))), 20)}."
            )
        return found

    def whole(self) -> Batch:
        """All rows in one batch."""
        if not (batches := list(self.batches())):
            raise StgnnError(f"{self.name} has no rows.")
        lines, columns = zip(*batches, strict=True)
        joined = [pa.concat_arrays(parts) for parts in zip(*columns, strict=True)]
        return Batch(lines[0].append(list(lines[1:])), joined)


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        cells = pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()])
    if pa.types.is_floating(cells.type):
        # One blank makes pandas hold ids as floats, and Arrow would write 10000000000 as 1e+10.
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    return cells.cast(pa.string()).fill_null("")


def plain_text(cells: pa.Array) -> pd.Series:
    """In lower case, with ordinary digits, minus signs and spaces."""
    text = pd.Series(pc.utf8_normalize(cells, "NFKC"), dtype="str").str.lower()
    return text.str.replace(r"\s+", " ", regex=True).str.strip().str.replace("\u2212", "-")


def sample_size(width: int) -> int:
    return max(10, min(SAMPLE_ROWS, SAMPLE_CELLS // max(width, 1)))
