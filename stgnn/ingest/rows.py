"""The rows of a table to pieces."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.context import Context
from stgnn.ingest.layout import Layout
from stgnn.ingest.limits import check_size
from stgnn.ingest.numbers import NumberReader, as_number
from stgnn.ingest.pieces import WHOLE_NETWORK, File, Piece, Sensors, each_column, one_sensor
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, as_text, kind_of_cell
from stgnn.ingest.times import DateOrder, TimeReader

_STARTS_AS_NUMBER = r"^[\s+-]*[.,]?\d"
_NUMBER_AND_UNIT = r"^\s*[-+]?[\d.,]+( ?[^\d\s]{1,5})?\s*$"


class TableReader:
    """`name_variable` is `Variables.name`."""

    def __init__(
        self,
        layout: Layout,
        order: DateOrder,
        name_variable: Callable[[str], str | None],
        context: Context,
    ) -> None:
        self.layout, self.table, self.context = layout, layout.table, context
        self.name_variable = name_variable
        settings = context.settings
        self.numbers = NumberReader(self.table, layout.readings, settings)
        self.times = layout.time and TimeReader(
            self.table, layout.time, settings.time_format, order
        )
        self.places: list[pd.DataFrame] = []
        """The coordinates that the table states."""

    def read(self) -> File:
        pieces: list[Piece] = []
        for batch, times in self._timed(self.times) if self.times else self._counted():
            if len(times):
                self._check_text_columns(batch)
                pieces += self._split(batch, times)
        if self.layout.sensor_id is not None:
            fields = self.table.fields.items()
            stated = {words.coordinate(label): as_number(value) for label, value in fields}
            place = {name: value for name, value in stated.items() if name and value is not None}
            self.places.append(pd.DataFrame([place]).assign(sensor_id=self.layout.sensor_id))
        file = File(self.table.name, pieces, utc_by_convention=self.table.utc_by_convention)
        if self.times is None:
            return replace(file, utc_by_convention=True)
        if self.context.settings.start:
            self.context.notes.append("Rows that have times keep them, whatever --start says.")
        return replace(
            file,
            in_utc=self.times.in_utc or self.times.labelled_utc,
            zone=self.times.zone,
            has_local_offsets=self.times.has_local_offsets,
        )

    def _counted(self) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each row is one step, unless a column counts the steps."""
        times_of, done = self.context.counted_times(self.table.name), 0
        counter = self.layout.counter
        for batch in self.table.batches():
            steps = np.arange(done, done := done + len(batch.lines))
            if counter is not None:
                counts = NumberReader(self.table, [counter], self.context.settings).read(batch)
                if (wrong := ~(counts % 1 == 0)).any():
                    place = self.table.place(batch.lines[wrong.argmax()])
                    raise StgnnError(f'{place}: "{self.table.label(counter)}" is no whole number.')
                steps = counts[:, 0].astype(np.int64) - min(map(int, self.table.sample[counter]))
            yield batch, times_of(steps)

    def _timed(self, reader: TimeReader) -> Iterator[tuple[Batch, np.ndarray]]:
        """Without rows that are blank, or that hold units, notes, totals or the header again."""
        for batch in self.table.batches():
            times = reader.read(batch)
            if (timeless := np.isnat(times)).any():
                self._check_timeless(batch.where(timeless), reader)
                batch, times = batch.where(~timeless), times[~timeless]
            yield batch, times

    def _check_timeless(self, batch: Batch, reader: TimeReader) -> None:
        cells = pa.concat_arrays([as_text(batch.columns[at]) for at in self.layout.readings])
        numbers = pc.match_substring_regex(cells, _STARTS_AS_NUMBER).to_numpy(zero_copy_only=False)
        for row in np.flatnonzero(numbers.reshape(-1, len(batch.lines)).any(axis=0)).tolist():
            written = [words.tidy(batch.cell(row, at)) for at in range(len(batch.columns))]
            if any(re.match(words.SUMMARY_ROW, cell) for cell in written):
                place = self.table.place(batch.lines[row])
                self.context.notes.append(f"Left out a row of totals: {place}.")
            elif written != self.table.columns:
                raise reader.not_a_time(batch, row)

    def _check_text_columns(self, batch: Batch) -> None:
        """A sensor whose column merely begins with words must not be left out."""
        for at in self.layout.text if self.layout.sensors else []:
            if pc.any(
                pc.match_substring_regex(as_text(batch.columns[at]), _NUMBER_AND_UNIT)
            ).as_py():
                word = next(cell for cell in self.table.sample[at] if kind_of_cell(cell) == "text")
                raise StgnnError(
                    f'{self.table.name}: "{self.table.label(at)}" holds text like "{word}", and '
                    f'numbers. If the text means no value, add --missing "{word}". Otherwise '
                    "make the cells plain numbers, or leave the column out with --ignore."
                )

    def _readings(self, batch: Batch) -> np.ndarray:
        """Without estimates, which know later readings and are no truth to score against."""
        layout, values = self.layout, self.numbers.read(batch)
        for column in sorted(layout.marks.keys() & layout.readings):
            marks = NumberReader(self.table, [layout.marks[column]], ReadSettings()).read(batch)
            if (imputed := marks[:, 0] == 1).any():
                values[imputed, layout.readings.index(column)] = np.nan
                self.context.note_estimates(self.table.label(layout.marks[column]))
        return values

    def _split(self, batch: Batch, times: np.ndarray) -> Iterator[Piece]:
        layout, values = self.layout, self._readings(batch)

        def piece(variable: str, columns: slice, sensors: Sensors) -> Piece:
            return Piece(
                variable, times, values[:, columns], sensors, batch.lines, self.table.place
            )

        own = self._sensors(batch, values)
        labels = [*layout.variables.values(), *layout.shared.values()]
        for at, label in enumerate(labels):
            sensors = own if at < len(layout.variables) else one_sensor(WHOLE_NETWORK)
            column = piece(label, slice(at, at + 1), sensors)
            if layout.variable is not None and at == 0:
                yield from self._by_variable(batch, layout.variable, column)
            else:
                yield replace(column, variable=self.name_variable(label) or label)
        if layout.sensors:
            ids = each_column(list(layout.sensors.values()))
            yield piece(layout.wide_variable, slice(len(labels), None), ids)

    def _sensors(self, batch: Batch, values: np.ndarray) -> Sensors:
        layout = self.layout
        sensors = one_sensor(layout.sensor_id or WHOLE_NETWORK)
        if layout.sensor is not None:
            codes, ids = self._keys(batch, layout.sensor, values)
            check_size(self.table.name, 0, len(ids), 0)
            sensors = Sensors(pd.Index(ids, dtype="str"), codes[:, None])
        if layout.coordinates:
            columns, settings = list(layout.coordinates), self.context.settings
            numbers = NumberReader(self.table, columns, settings, thousands=False).read(batch)
            places = pd.DataFrame(numbers, columns=list(layout.coordinates.values()))
            owners = sensors.ids[np.broadcast_to(sensors.codes[:, 0], len(places))]
            self.places.append(places.assign(sensor_id=owners).drop_duplicates())
        return sensors

    def _by_variable(self, batch: Batch, column: int, whole: Piece) -> Iterator[Piece]:
        codes, labels = self._keys(batch, column, whole.values)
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
