"""The sensor table: coordinates and other attributes, joined to the readings by id."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.formats import Input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.settings import Duplicates, ReadSettings
from stgnn.ingest.side_tables import Rows, compare_ids, matched, open_side
from stgnn.ingest.table import Table

ID = "sensor_id"
LIFETIME = ("installed", "retired")
DEGREES = {"latitude": 90, "longitude": 360}
SAME_SPOT_DEGREES = 0.01


class SensorFile:
    def __init__(self, given: Input, settings: ReadSettings, notes: list[str]) -> None:
        table = open_side(given, settings, "the sensors")
        if isinstance(table, Cube):
            raise StgnnError(f"{table.name} holds arrays. --sensors needs a table with ids.")
        self.name, self.notes = table.name, notes
        self.listed = _line_of_ids(table)
        if not self.listed:
            self.rows = Rows(table)

    def ids_in_order(self) -> list[str]:
        """For data that has no labels of its own."""
        if self.listed:
            return self.listed
        labels = self.rows.table.columns
        column = words.first_named(words.SENSOR, labels, range(len(labels))) or 0
        return [id for id in dict.fromkeys(self.rows.text(column)) if id]

    def attributes(self, ids: pd.Index, settings: ReadSettings) -> pd.DataFrame:
        """A row for each id in the table, also for those that are not among `ids`."""
        if self.listed:
            frame = pd.DataFrame({ID: matched(self.listed, ids)})
        else:
            key = self._id_column(ids)
            own = matched(self.rows.text(key), ids)
            if (own == "").all():
                raise StgnnError(
                    f'{self.name} has no ids in "{self.rows.table.label(key)}". Add them.'
                )
            wanted = (own != "") & (pd.Index(own).isin(ids) | ~self.rows.are_totals())
            self.rows = self.rows.where(wanted)
            columns = {
                name: self._values(at, name, settings) for at, name in self._names(key).items()
            }
            frame = pd.DataFrame(columns | {ID: own[wanted]})
        table, clashes = _one_row_each(frame, settings.duplicates)
        compare_ids(self.name, table.index, ids, self.notes)
        for id in ids.intersection(list(clashes)):
            raise StgnnError(
                f'{self.rows.place(np.flatnonzero(frame[ID] == id)[-1])}: sensor "{id}" is listed '
                f'before, with another "{clashes[id]}". Remove a row, or choose with '
                "--duplicates first|last."
            )
        return table

    def _id_column(self, ids: pd.Index) -> int:
        """The column that holds the readings' ids, whatever it is called."""
        labels = self.rows.table.columns
        columns = [at for at, label in enumerate(labels) if not words.coordinate(label)] or [0]
        hits = {at: ids.isin(matched(self.rows.text(at), ids)).sum() for at in columns}
        # A column that counts the rows can match numeric ids by chance.
        good = [at for at in columns if 2 * hits[at] >= max(hits.values())]
        named = words.first_named(words.SENSOR, labels, good)
        return max(columns, key=hits.__getitem__) if named is None else named

    def _names(self, key: int) -> dict[int, str]:
        table = self.rows.table
        others = [at for at in range(len(table.columns)) if at != key]
        if not table.has_header:
            names = {at: f"column_{at + 1}" for at in others if table.kinds[at] != "blank"}
            numeric = [at for at in others if table.kinds[at] == "number"][:2]
            return names | (self._coordinates(numeric) if len(numeric) == 2 else {})
        names = {at: _attribute_name(table.columns[at]) for at in others if table.columns[at]}
        if twice := [at for at in names if list(names.values()).count(names[at]) > 1]:
            raise StgnnError(
                f"{self.name}: {some(map(table.label, twice))} mean the same. Remove or rename one."
            )
        return names

    def _coordinates(self, columns: list[int]) -> dict[int, str]:
        values = self.rows.numbers(columns, ReadSettings(), thousands=False)
        reach = np.nanmax(np.abs(values), axis=0)
        pair = ["latitude", "longitude"] if reach[0] <= 90 else ["longitude", "latitude"]
        pair = pair if reach.min() <= 90 and reach.max() <= 180 else ["x", "y"]
        self.notes.append(f"{self.name} has no header: took it for id, {', '.join(pair)}.")
        return dict(zip(columns, pair, strict=True))

    def _values(self, column: int, name: str, settings: ReadSettings) -> np.ndarray | pd.Series:
        rows = self.rows
        if name in LIFETIME:
            return rows.times(column, settings)
        if name in ("x", "y"):
            return rows.numbers([column], settings)[:, 0]
        if name in DEGREES:
            values = rows.numbers([column], settings, thousands=False)[:, 0]
            if (wrong := np.abs(values) > DEGREES[name]).any():
                raise StgnnError(
                    f"{rows.place(int(wrong.argmax()))}: {values[wrong][0]:g} cannot be a {name}. "
                    "Check that latitude and longitude are not swapped. If the coordinates are "
                    "projected, call them x and y."
                )
            return values
        text = pd.Series(rows.text(column), dtype="str")
        # Codes with leading zeros, and long ones, are text though they look like numbers.
        if rows.table.kinds[column] == "number" and not text.str.match(r"0\d|\d{16}").any():
            with suppress(StgnnError):
                return rows.numbers([column], settings)[:, 0]
        return text.mask(text == "")


def stated_attributes(places: Sequence[pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    """One table of what the files of readings say about their sensors."""
    if not places:
        return pd.DataFrame()
    named = [part.rename(columns=lambda c: c if c == ID else _attribute_name(c)) for part in places]
    rows = pd.concat([part.loc[:, ~part.columns.duplicated()] for part in named], ignore_index=True)
    table, clashes = _one_row_each(rows, None)
    if clashes:
        notes.append(f"The readings place {some(clashes)} at several spots. Give --sensors.")
    return table


def combined(tables: Sequence[pd.DataFrame], variables: Sequence[str]) -> pd.DataFrame:
    """Tables indexed by id as one, in which the earlier wins and a blank never does."""
    tables = [t.rename(columns={name: f"{name}_in_table" for name in variables}) for t in tables]
    columns = {}
    for name in sorted({name for table in tables for name in table}):
        parts = [table[name].dropna() for table in tables if name in table]
        values = pd.concat([part for part in parts if len(part)] or parts)
        values = values[~values.index.duplicated()]
        columns[name] = values.astype("str") if values.dtype.kind in "Ob" else values
    ids = pd.Index([], dtype="str").append([table.index for table in tables if len(table)])
    return pd.DataFrame(columns).reindex(ids.unique().sort_values().astype("str"))


def without_null_island(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Far from the other sensors, latitude 0 and longitude 0 mean "not surveyed"."""
    places = table.reindex(columns=list(DEGREES))
    nowhere = (places == 0).all(axis=1)
    if nowhere.any() and places[~nowhere].abs().max(axis=1).min() > 5:
        notes.append(f"Took 0, 0 for no coordinates: {some(table.index[nowhere])}.")
        table.loc[nowhere, list(DEGREES)] = np.nan
    return table


def _line_of_ids(table: Table) -> list[str]:
    if table.has_header:
        is_header = any(
            words.coordinate(c) or words.is_one_of(words.SENSOR, c) for c in table.columns
        )
        return [] if table.sample[0] or is_header else list(filter(None, table.columns))
    cells = [cell for column in table.sample for cell in column if cell]
    return cells if len(table.sample[0]) == 1 and all(map(str.isdigit, cells)) else []


def _attribute_name(label: str) -> str:
    name = words.coordinate(label) or words.key(label) or label
    return f"{name}_in_table" if name in ("time", "sensor", ID) else name


def _one_row_each(
    rows: pd.DataFrame, rule: Duplicates | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Merge the rows of each id, and leave blank what differs between them.

    Coordinates a few streets apart are averaged. Also gives, for each id whose rows disagree on
    something that the graph depends on, the name of that column.
    """
    rows = rows.astype({ID: "str"})
    groups = rows.groupby(ID)
    if rule in ("first", "last") or rows[ID].is_unique:
        return groups.last() if rule == "last" else groups.first(), {}
    table, differs = groups.first(), groups.nunique() > 1
    for name in table.select_dtypes("number"):
        if rule == "mean" or name in DEGREES:
            values = rows.drop_duplicates().sort_values(name).groupby(ID)[name]
            table[name] = table[name].mask(differs[name], values.mean())
            differs[name] = (values.max() - values.min() > SAME_SPOT_DEGREES) & (rule is None)
    vital = differs.columns.intersection([*DEGREES, "x", "y", *LIFETIME])
    return table.mask(differs), {id: name for name in vital for id in table.index[differs[name]]}
