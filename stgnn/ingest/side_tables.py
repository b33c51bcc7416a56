"""What the sensor table and the edge list share: they are small, and read whole."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.formats import Input, open_input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.numbers import NumberReader
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, Table
from stgnn.ingest.times import DateOrder, TimeColumns, TimeReader


def open_side(
    given: Input, settings: ReadSettings, purpose: str, header_row: int | None = None
) -> Table | Cube:
    """The options that describe the dialect of the readings say nothing about this file."""
    own = ReadSettings(encoding=settings.encoding, header_row=header_row)
    return open_input(given, own, purpose)[0]


class Rows:
    """All rows of a table, which can give each column as text, numbers or times."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.batch: Batch = table.whole()
        self.keep(np.any([self.text(at) != "" for at in range(len(table.columns))], axis=0))

    def keep(self, rows: np.ndarray) -> None:
        self.batch = self.batch.where(rows)
        if not len(self.batch.lines):
            raise StgnnError(f"{self.table.name} has no rows.")

    def place(self, row: int) -> str:
        return self.table.place(self.batch.lines[row])

    def text(self, column: int) -> np.ndarray:
        codes, labels = self.batch.text(column)
        return np.array(labels, object)[codes]

    def numbers(
        self, columns: Sequence[int], settings: ReadSettings, *, thousands: bool = True
    ) -> np.ndarray:
        reader = NumberReader(self.table, columns, settings.decimal, (), thousands=thousands)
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


def matched(ids: Sequence[str] | np.ndarray, known: pd.Index) -> np.ndarray:
    """Ids in the spelling that the readings use, where only letter case differs."""
    codes, distinct = pd.factorize(np.asarray(ids, object))
    return np.array(words.respelt(list(distinct), known), object)[codes]
