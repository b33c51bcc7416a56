"""What the sensor table and the edge list share: they are small, and read whole."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.formats import Input, open_input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.numbers import NumberReader
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, Table
from stgnn.ingest.times import DateOrder, TimeColumns, TimeReader

LISTED_IDS = 20


def open_side(
    given: Input, settings: ReadSettings, purpose: str, header_row: int | None = None
) -> Table | Cube:
    """The options that describe the dialect of the readings say nothing about this file."""
    own = ReadSettings(encoding=settings.encoding, header_row=header_row)
    return open_input(given, own, purpose)[0]


class Rows:
    """All rows of a table, which can give each column as text, numbers or times."""

    def __init__(self, table: Table, batch: Batch | None = None) -> None:
        self.table = table
        self.batch = batch or table.whole()
        if batch is None:
            filled = [self.text(at) != "" for at in range(len(table.columns))]
            self.batch = self.batch.where(np.any(filled, axis=0))
        if not len(self.batch.lines):
            raise StgnnError(f"{table.name} has no rows.")

    def where(self, keep: np.ndarray) -> "Rows":
        return Rows(self.table, self.batch.where(keep))

    def are_totals(self) -> np.ndarray:
        return pd.Series(self.text(0), dtype="str").str.match(words.SUMMARY_ROW).to_numpy()

    def place(self, row: int) -> str:
        return self.table.place(self.batch.lines[row])

    def text(self, column: int) -> np.ndarray:
        codes, labels = self.batch.text(column)
        return np.array(labels, object)[codes]

    def numbers(
        self, columns: Sequence[int], settings: ReadSettings, *, thousands: bool = True
    ) -> np.ndarray:
        reader = NumberReader(self.table, columns, settings, thousands=thousands)
        return reader.read(self.batch)

    def times(self, column: int, settings: ReadSettings) -> np.ndarray:
        """As the network keeps times. A blank is NaT."""
        table, zone = self.table, settings.timezone
        order = DateOrder(settings.day_first, {table: column})
        reader = TimeReader(table, TimeColumns([column], []), settings.time_format, order)
        times = pd.DatetimeIndex(reader.read(self.batch))
        cells = pd.Series(self.text(column), dtype="str").str.lower()
        # Databases write "no end" as the year 9999.
        blank = cells.isin(words.NO_VALUE) | cells.str.contains("9999")
        if (wrong := times.isna() & ~blank.to_numpy()).any():
            raise reader.not_a_time(self.batch, int(wrong.argmax()))
        if reader.in_utc and not zone:
            raise StgnnError(
                f'{table.name}: "{table.label(column)}" has UTC offsets, and the readings have no '
                "time zone. Leave the offsets out, or give --timezone."
            )
        if zone and not reader.in_utc:
            first_pass = np.ones(len(times), bool)
            times = times.tz_localize(zone, first_pass, "shift_forward").tz_convert(None)
        return times.to_numpy("datetime64[us]")


def matched(ids: ArrayLike | None, known: pd.Index) -> np.ndarray:
    """Ids in the spelling that the readings use, where only letter case differs."""
    codes, distinct = pd.factorize(np.asarray(ids, object))
    return np.array(words.respelt(list(distinct), known), object)[codes]


def compare_ids(name: str, own: pd.Index, ids: pd.Index, notes: list[str]) -> None:
    """List the ids that only the file has, and those that only the readings have."""
    if not own.isin(ids).any():
        zeros = {id.lstrip("0") for id in ids}.intersection(id.lstrip("0") for id in own)
        mend = "Ids are text: restore the leading zeros." if zeros else "Spell them alike in both."
        raise StgnnError(
            f"No id in {name} matches a sensor of the readings. It has {some(own, 3)}, "
            f"and they have {some(ids, 3)}. {mend}"
        )
    for title, only in {
        f"In {name} but without readings": own.difference(ids),
        f"With readings but not in {name}": ids.difference(own),
    }.items():
        if len(only):
            notes.append(f"{title} ({len(only):,}): {some(only, LISTED_IDS)}.")
