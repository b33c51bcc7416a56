"""Readings as they leave a file: some rows of one variable, not yet on a grid."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.layout import Layout
from stgnn.ingest.numbers import NumberReader, as_number
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, as_text, kind_of_cell
from stgnn.ingest.times import TimeReader

WHOLE_NETWORK = ""
"""Stands for the sensor of a variable that is one for the whole network."""


@dataclass(eq=False)
class Piece:
    """`values` is (row, column). `sensor` indexes `ids`, and is (row, 1) or (1, column)."""

    variable: str
    times: np.ndarray
    values: np.ndarray
    ids: pd.Index
    sensor: np.ndarray
    lines: pd.Index
    place: Callable[[int], str]

    @property
    def shared(self) -> bool:
        return len(self.ids) == 1 and self.ids[0] == WHOLE_NETWORK

    @property
    def sensor_by_row(self) -> bool:
        return len(self.sensor) > 1

    def where(self, keep: np.ndarray) -> "Piece":
        sensor = self.sensor[keep] if self.sensor_by_row else self.sensor
        rows = {"times": self.times[keep], "values": self.values[keep], "lines": self.lines[keep]}
        return replace(self, sensor=sensor, **rows)

    def for_whole_network(self) -> "Piece":
        return replace(self, **one_sensor(WHOLE_NETWORK))


def one_sensor(id: str) -> dict:
    return {"ids": pd.Index([id], dtype="str"), "sensor": np.zeros((1, 1), np.int32)}


def each_column(ids: list[str]) -> dict:
    return {"ids": pd.Index(ids, dtype="str"), "sensor": np.arange(len(ids))[None]}


class TableReader:
    """Turns a table into pieces, and collects the coordinates that it states."""

    def __init__(
        self,
        layout: Layout,
        settings: ReadSettings,
        times: TimeReader | Callable[[np.ndarray], np.ndarray],
        name_variable: Callable[[str], str | None],
    ) -> None:
        """For a table without times, `times` gives those of row numbers."""
        self.layout, self.table, self.times = layout, layout.table, times
        self.name_variable = name_variable
        self.numbers = NumberReader(self.table, layout.readings, settings.decimal, settings.missing)
        self.places: list[pd.DataFrame] = []
        self.summary_rows: list[int] = []
        self._rows_read = 0

    def pieces(self) -> Iterator[Piece]:
        for batch in self.table.batches():
            batch, times = self._timed(batch)
            if len(times):
                self._check_text_columns(batch)
                yield from self._split(batch, times, self.numbers.read(batch))
        if self.layout.sensor_id is not None:
            fields = self.table.fields.items()
            stated = {words.coordinate(label): as_number(value) for label, value in fields}
            stated = {name: [value] for name, value in stated.items() if name and value is not None}
            self.places.append(pd.DataFrame(stated | {"sensor_id": [self.layout.sensor_id]}))

    def _timed(self, batch: Batch) -> tuple[Batch, np.ndarray]:
        """Without rows that are blank, or that hold units, notes, totals or the header again."""
        if not isinstance(self.times, TimeReader):
            self._rows_read += len(batch.lines)
            return batch, self.times(np.arange(self._rows_read - len(batch.lines), self._rows_read))
        times = self.times.read(batch)
        if not (timeless := np.isnat(times)).any():
            return batch, times
        odd = batch.where(timeless)
        for row in np.flatnonzero(self._holding(odd, r"^[\s+-]*[.,]?\d")):
            cells = [odd.cell(row, at) for at in range(len(odd.columns))]
            if any(re.match(words.SUMMARY_ROW, cell) for cell in cells):
                self.summary_rows.append(odd.lines[row])
            elif list(map(words.tidy, cells)) != self.table.columns:
                raise self.times.not_a_time(odd, row)
        return batch.where(~timeless), times[~timeless]

    def _holding(self, batch: Batch, pattern: str) -> np.ndarray:
        """The rows in which a reading's cell matches."""
        cells = pa.concat_arrays([as_text(batch.columns[at]) for at in self.layout.readings])
        found = pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
        return found.reshape(len(self.layout.readings), -1).any(axis=0)

    def _check_text_columns(self, batch: Batch) -> None:
        """A sensor whose column merely begins with words must not be left out."""
        for at in self.layout.text if self.layout.sensors else []:
            if self.table.kinds[at] != "text":
                continue
            numeric = r"^\s*[-+]?[\d.,]+( ?[^\d\s]{1,5})?\s*$"
            if pc.any(pc.match_substring_regex(as_text(batch.columns[at]), numeric)).as_py():
                word = next(cell for cell in self.table.sample[at] if kind_of_cell(cell) == "text")
                raise StgnnError(
                    f'{self.table.name}: "{self.table.label(at)}" holds numbers, and text like '
                    f'"{word}". If the text means no value, add --missing "{word}". Otherwise '
                    "make the cells plain numbers, or leave the column out with --ignore."
                )

    def _split(self, batch: Batch, times: np.ndarray, values: np.ndarray) -> Iterator[Piece]:
        layout = self.layout
        whole_network = one_sensor(WHOLE_NETWORK)

        def piece(variable: str, columns: slice, sensors: dict) -> Piece:
            rows = {"times": times, "lines": batch.lines, "place": self.table.place}
            return Piece(variable, values=values[:, columns], **rows, **sensors)

        own = self._sensors(batch, values) if layout.variables else whole_network
        for at, name in enumerate([*layout.variables.values(), *layout.shared.values()]):
            whole = piece(
                name, slice(at, at + 1), own if at < len(layout.variables) else whole_network
            )
            yield from [whole] if name else self._by_variable(batch, whole)
        if layout.sensors:
            columns = slice(len(layout.variables) + len(layout.shared), None)
            yield piece(layout.wide_variable, columns, each_column(list(layout.sensors.values())))

    def _sensors(self, batch: Batch, values: np.ndarray) -> dict:
        if self.layout.sensor is None:
            sensors = one_sensor(self.layout.sensor_id or WHOLE_NETWORK)
        else:
            codes, ids = self._keys(batch, self.layout.sensor, values)
            sensors = {"ids": pd.Index(ids, dtype="str"), "sensor": codes[:, None]}
        if self.layout.coordinates:
            columns = list(self.layout.coordinates)
            numbers = NumberReader(self.table, columns, None, (), thousands=False).read(batch)
            places = pd.DataFrame(numbers, columns=list(self.layout.coordinates.values()))
            codes = np.broadcast_to(sensors["sensor"][:, 0], len(places))
            self.places.append(places.assign(sensor_id=sensors["ids"][codes]).drop_duplicates())
        return sensors

    def _by_variable(self, batch: Batch, whole: Piece) -> Iterator[Piece]:
        assert self.layout.variable is not None
        codes, labels = self._keys(batch, self.layout.variable, whole.values)
        for code, label in enumerate(labels):
            if name := self.name_variable(label):
                yield replace(whole.where(codes == code), variable=name)

    def _keys(self, batch: Batch, column: int, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        codes, labels = batch.text(column)
        if "" not in labels:
            return codes, labels
        blank = np.array([not label for label in labels])[codes]
        if (lost := blank & np.isfinite(values).any(axis=1)).any() or blank.all():
            raise StgnnError(
                f"{self.table.place(batch.lines[lost.argmax()])}: the row has no "
                f'"{self.table.label(column)}". Fill it in, or remove the row.'
            )
        # These rows hold nothing, so they may count as anyone's.
        return codes, [label or max(labels) for label in labels]
