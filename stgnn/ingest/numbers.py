"""Cells to numbers, whichever marks the file uses for decimals and thousands."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stgnn.errors import StgnnError
from stgnn.ingest.settings import Decimal, ReadSettings
from stgnn.ingest.table import Batch, Table, as_text, plain_text

_THOUSANDS = {".": "[,'\u2019 ]", ",": "[.'\u2019 ]"}
_WHOLE = {mark: rf"(\d+|[1-9]\d{{0,2}}({_THOUSANDS[mark]}\d{{3}})+)" for mark in ".,"}
_NUMBER = {mark: rf"[-+]?({_WHOLE[mark]}(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?" for mark in ".,"}
_SPELT = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SPELT |= dict.fromkeys(["inf", "+inf", "-inf", "infinity", "-infinity"], "nan")


class NumberReader:
    """Reads some columns of one table. They share one decimal mark.

    `thousands` is False for numbers that cannot be so large, such as degrees.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[int],
        settings: ReadSettings,
        *,
        thousands: bool = True,
    ) -> None:
        self.table, self.columns, self.thousands = table, columns, thousands
        self.decimal, self.no_value = settings.decimal, sorted(settings.no_value)
        self.proven = False
        """Whether a cell has shown the mark."""

    def read(self, batch: Batch) -> np.ndarray:
        """As (row, column), with NaN for no value."""
        values = np.empty((len(self.columns), len(batch.lines)))
        written = self._written(batch)
        for at in set(range(len(self.columns))).difference(written):
            cells = batch.columns[self.columns[at]].cast(pa.float64(), safe=False)
            values[at] = cells.to_numpy(zero_copy_only=False)
        if written:
            values[written] = self._parse(batch, written).reshape(len(written), -1)
        values[np.isinf(values)] = np.nan
        return values.T

    def _written(self, batch: Batch) -> list[int]:
        """Which of the columns hold text, and not typed numbers."""
        types = (batch.columns[column].type for column in self.columns)
        typed = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        return [at for at, type in enumerate(types) if not any(test(type) for test in typed)]

    def _cells(self, batch: Batch, written: list[int]) -> pa.Array:
        columns = [batch.columns[self.columns[at]] for at in written]
        if any(column.type != pa.string() for column in columns):
            columns = [as_text(column) for column in columns]
        return pa.concat_arrays(columns).fill_null("")

    def _parse(self, batch: Batch, written: list[int]) -> np.ndarray:
        cells = self._cells(batch, written)
        if self.mark == ".":
            with suppress(pa.ArrowInvalid):
                filled = pc.if_else(pc.equal(cells, ""), None, cells)
                return filled.cast(pa.float64()).to_numpy(zero_copy_only=False)
        coded = cells.dictionary_encode()
        text, codes = plain_text(coded.dictionary), coded.indices.to_numpy()
        text = text.mask(text.isin(self.no_value), "nan").replace(_SPELT)
        wrong = ~text.str.fullmatch(f"nan|{_NUMBER[self.mark]}").to_numpy()
        if wrong.any():
            row, at = np.argwhere(wrong[codes].reshape(len(written), -1).T)[0]
            raise self._not_a_number(batch, row, self.columns[written[at]])
        text = text.str.replace(_THOUSANDS[self.mark], "", regex=True).str.replace(",", ".")
        return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)[codes]

    @cached_property
    def mark(self) -> Decimal:
        """Found from the first cells that can be read in only one way."""
        open_case = None
        for batch in self.table.batches():
            if not (written := self._written(batch)):
                return "."
            text = plain_text(self._cells(batch, written).unique())
            marked = text[text.str.contains("[.,]")]
            point, comma = (marked.str.fullmatch(_NUMBER[mark]) for mark in ".,")
            if (point != comma).any():
                self.proven = True
                return "." if point.sum() >= comma.sum() else ","
            unclear = marked[point & comma]
            commas = unclear.str.contains(",").any()
            if len(unclear) and not self.thousands:
                return "," if commas else "."
            # Where commas separate the fields, a decimal comma is an exception that needs proof.
            if self.table.separator in (",", None) and not commas:
                return "."
            if self.table.separator == "," and text.str.fullmatch(r"[1-9]\d{0,2}").any():
                return self.decimal or "."
            open_case = open_case or next(iter(unclear), None)
        if open_case and not self.decimal:
            raise StgnnError(
                f'{self.table.name}: in numbers like "{open_case}", the mark may stand for '
                "decimals or for thousands. Name the decimal mark with --decimal . or --decimal ,"
            )
        return self.decimal if open_case and self.decimal else "."

    def _not_a_number(self, batch: Batch, row: int, column: int) -> StgnnError:
        cell = batch.cell(row, column)
        mend = f'Correct it, or add --missing "{cell}" if it means no value.'
        if any(map(str.isdigit, cell)):
            mend = f"Write it like -1234{self.mark}5, with no unit, word or brackets."
        return StgnnError(
            f'{self.table.place(batch.lines[row])}: "{cell}" in "{self.table.label(column)}" is '
            f"not a number. {mend}"
        )


def as_number(text: str) -> float | None:
    """A lone number with either decimal mark and no thousands."""
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
