"""Which columns hold the time, and the time of each row."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stgnn.errors import StgnnError, some
from stgnn.ingest import dates, words
from stgnn.ingest.numbers import as_number
from stgnn.ingest.table import Batch, Table, as_text

_PARTS = ("year yr yyyy ano jahr", "month mm mes monat", "day dd dia tag mdate")
_HOUR = f"{words.CLOCK} hour_ending hourday hour_of_day hora_utc hour_utc"
_MINUTE, _SECOND = "minute min", "second sec"
_NO_OFFSET = np.timedelta64("NaT", "us")


class TimeColumns(NamedTuple):
    date: list[int]
    """One column, or the year, the month and perhaps the day."""
    clock: list[int]
    """None, one column, or the hour, the minute and perhaps the second."""

    @property
    def all(self) -> list[int]:
        return self.date + self.clock


def find_time_columns(table: Table, among: list[int], *, named: bool) -> TimeColumns | None:
    """`named` says that the user gave all of these columns as the time."""
    labels, kinds = table.columns, table.kinds
    among = [at for at in among if named or kinds[at] != "blank"]
    if named and len(among) == 1:
        return TimeColumns(among, [])
    dated = [
        at for at in among if kinds[at] == "date" and not words.is_one_of(words.SENSOR, labels[at])
    ]
    if len(dated) > 1:
        if (best := words.first_named(words.TIME, labels, dated)) is None:
            raise StgnnError(
                f"{table.name} has times in {some(map(table.label, dated))}. "
                "Name the column to use with --time."
            )
        dated = [best]
    if not dated:
        parts = [words.first_named(part, labels, among) for part in _PARTS]
        dated = [at for at in parts if at is not None] if None not in parts[:2] else []
    if not dated:
        others = [at for at in among if kinds[at] != "clock"]
        by_name = words.first_named(f"date {words.TIME} year", labels, others)
        mentioned = (at for at in others if words.mentions("timestamp epoch unix", labels[at]))
        by_name = next(mentioned, None) if by_name is None else by_name
        dated = [] if by_name is None else [by_name]
    if named and not dated:
        dated = among[: 3 if len(among) > 2 else 1]
    if not dated:
        return None
    rest = [at for at in among if at not in dated]
    if named:
        order = (words.CLOCK, _MINUTE, _SECOND)
        rest.sort(
            key=lambda at: sum(n * words.is_one_of(w, labels[at]) for n, w in enumerate(order))
        )
        return TimeColumns(dated, rest[:3])
    clocks = any(kinds[at] == "clock" or words.is_one_of(_HOUR, labels[at]) for at in rest)
    if not clocks or _has_clock(table, dated):
        return TimeColumns(dated, [])
    return TimeColumns(dated, _clock_columns(table, rest))


def _has_clock(table: Table, dated: list[int]) -> bool:
    cells = table.sample[dated[0]]
    if table.kinds[dated[0]] == "number":
        return any(len(cell) > 8 for cell in cells)
    return bool((dates.split_stamps(pa.array(cells))[1]["time"] > pd.Timedelta(0)).any())


def _clock_columns(table: Table, among: list[int]) -> list[int]:
    clocks = [at for at in among if table.kinds[at] == "clock"]
    numbers = [at for at in among if table.kinds[at] in ("number", "text")]
    if len(clocks) > 1 and words.first_named(words.CLOCK, table.columns, clocks) is None:
        raise StgnnError(
            f"{table.name} has clock times in {some(map(table.label, clocks))}. "
            "Name the date column and one of these with --time."
        )
    if (hour := words.first_named(_HOUR, table.columns, clocks or numbers)) is None:
        return clocks
    finer = (words.first_named(part, table.columns, numbers) for part in (_MINUTE, _SECOND))
    return [hour] if clocks else [hour, *(at for at in finer if at is not None)]


class DateOrder:
    """Day first or month first: as the user says, as a file shows, or as the other files do."""

    def __init__(self, given: bool | None, columns: dict[Table, int]) -> None:
        self.given, self.columns = given, columns
        self.used: set[bool] = set()
        self._proofs: dict[Table, bool | None] = {}

    def day_first(self, table: Table) -> bool | None:
        order = self._proof(table) if self.given is None else self.given
        if order is None and len(others := set(map(self._proof, self.columns)) - {None}) == 1:
            order = others.pop()
        self.used |= set() if order is None else {order}
        return order

    def _proof(self, table: Table) -> bool | None:
        if table not in self._proofs:
            proofs = map(dates.proven_day_first, self._dates(table))
            self._proofs[table] = next((proof for proof in proofs if proof is not None), None)
        return self._proofs[table]

    def _dates(self, table: Table) -> Iterator[list[str]]:
        for batch in table.batches():
            cells = as_text(batch.columns[self.columns[table]]).unique()
            yield dates.split_stamps(cells)[0].dropna().unique().tolist()


class TimeReader:
    """Reads the times of one table: in UTC if it gives offsets, and else as they are written."""

    def __init__(
        self, table: Table, columns: TimeColumns, format: str | None, order: DateOrder
    ) -> None:
        self.table, self.columns, self.format, self.order = table, columns, format, order
        self.in_utc: bool | None = None
        self.zone: str | None = None
        """The zone that the column's type names."""
        self.has_local_offsets = False

    @property
    def labelled_utc(self) -> bool:
        labels = " ".join(self.table.columns[at] for at in self.columns.all)
        return bool(re.search(r"(?i)(?<![a-z])(utc|gmt)(?![a-z]| ?[-+] ?0?[1-9])", labels))

    def read(self, batch: Batch) -> np.ndarray:
        """NaT where a row has no time that can be read."""
        local, offset = self._dates(batch)
        for at, unit in zip(self.columns.clock, ("h", "m", "s"), strict=False):
            coded = as_text(batch.columns[at]).dictionary_encode()
            codes = coded.indices.to_numpy()
            if unit == "h":
                clock = dates.read_clocks(coded.dictionary)
                since, own = (clock[name].to_numpy()[codes] for name in ("time", "offset"))
                offset = np.where(np.isnat(own), offset, own)
            else:
                counts = _numbers(coded.dictionary)[codes] * (60e6 if unit == "m" else 1e6)
                since = counts.astype("timedelta64[us]")
            local = local + since
        local = dates.plausible(local)
        self._note_offsets(batch, ~np.isnat(local), offset)
        return local - np.where(np.isnat(offset), np.timedelta64(0, "us"), offset)

    def not_a_time(self, batch: Batch, row: int) -> StgnnError:
        written = " ".join(batch.cell(row, at) for at in self.columns.all).strip()
        place = self.table.place(batch.lines[row])
        if not written:
            return StgnnError(
                f"{place}: the row has readings and no time. Fill it in or remove it."
            )
        if 20_000 < (as_number(written) or 0) < 80_000:
            mend = "If it is a spreadsheet's count of days, add --time-format excel."
        elif as_number(written) is not None:
            mend = "If it only counts the rows, give --start and --step."
        elif dates.needs_order(written) and (first := self.order.day_first(self.table)) is not None:
            mend = f"The dates are read with the {'day' if first else 'month'} first. Correct it."
        else:
            mend = 'Correct it, or describe it with --time-format, like "%d.%m.%Y %H:%M".'
        label = " and ".join(f'"{self.table.label(at)}"' for at in self.columns.all)
        return StgnnError(f'{place}: "{written}" in {label} is not a time. {mend}')

    def _dates(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Local times, and their offsets or NaT."""
        none = np.full(len(batch.lines), _NO_OFFSET)
        if len(self.columns.date) > 1:
            parts = [as_text(batch.columns[at]) for at in self.columns.date]
            cells = pc.binary_join_element_wise(*parts, "-")
        else:
            cells = batch.columns[self.columns.date[0]]
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            self.zone = getattr(cells.type, "tz", None)
            times = cells.cast(pa.timestamp("us", self.zone), safe=False).to_numpy(False)
            return times, np.zeros_like(none) if self.zone else none
        coded = as_text(cells).dictionary_encode()
        codes = coded.indices.to_numpy()
        local, offset = self._written(coded.dictionary)
        return local[codes], offset[codes]

    def _written(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        none = np.full(len(cells), _NO_OFFSET)
        if self.format not in (None, "excel"):
            local, has_offset = self._formatted(cells)
            # A remembered format need not suit the next file.
            if not np.isnat(local).all():
                return local, np.zeros_like(none) if has_offset else none
        if len(self.columns.date) == 1 and self.table.kinds[self.columns.date[0]] == "number":
            local, in_utc = dates.read_counts(_numbers(cells), self.format)
            return local, np.zeros_like(none) if in_utc else none
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.timestamp("us")).to_numpy(False), none
        days, clock = dates.split_stamps(cells)
        day_first = self._day_first(days.dropna().unique().tolist())
        local = dates.read_dates(days, day_first) + clock["time"].to_numpy()
        return local, clock["offset"].to_numpy()

    def _formatted(self, cells: pa.Array) -> tuple[np.ndarray, bool]:
        text = pd.Series(cells, dtype="str").str.strip()
        try:
            times = pd.to_datetime(text, format=self.format, errors="coerce", utc=True)
        except ValueError as error:
            raise StgnnError(f'--time-format "{self.format}" cannot be used: {error}') from None
        has_offset = "%z" in str(self.format).lower()
        return times.dt.tz_localize(None).to_numpy("datetime64[us]"), has_offset

    def _day_first(self, days: list[str]) -> bool | None:
        if (example := next(filter(dates.needs_order, days), None)) is None:
            return None
        subject = f'{self.table.name}: in dates like "{example}"'
        if self.order.given is None and dates.may_be_year_first(days):
            raise StgnnError(
                f"{subject}, the year may come first or last. Add --day-first or --month-first, "
                'or describe them with --time-format, like "%y-%m-%d %H:%M".'
            )
        if (day_first := self.order.day_first(self.table)) is None:
            raise StgnnError(
                f"{subject}, the day or the month may come first, and no date shows which. "
                "Add --day-first or --month-first."
            )
        return day_first

    def _note_offsets(self, batch: Batch, valid: np.ndarray, offset: np.ndarray) -> None:
        if not valid.any():
            return
        given = ~np.isnat(offset)
        if self.in_utc is None:
            self.in_utc = bool(given[valid][0])
        if (odd := valid & (given != self.in_utc)).any():
            raise StgnnError(
                f"{self.table.place(batch.lines[odd.argmax()])}: some times of this file have a "
                "UTC offset and some have none. Write them all one way."
            )
        self.has_local_offsets |= bool(offset[valid & given].any())


def _numbers(cells: pa.Array) -> np.ndarray:
    return np.array([as_number(cell) for cell in cells.to_pylist()], np.float64)
