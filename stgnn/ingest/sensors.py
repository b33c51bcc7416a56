"""The sensor table: coordinates and other attributes, joined to the readings by id."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.formats import Input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.side_tables import Rows, matched, open_side
from stgnn.ingest.table import kind_of_cell

ID = "sensor_id"
LIFETIME = ("installed", "retired")
DEGREES = {"latitude": 90, "longitude": 360}
SAME_SPOT_DEGREES = 0.01


class SensorTable:
    def __init__(self, given: Input, settings: ReadSettings) -> None:
        table = open_side(given, settings, "the sensors")
        if isinstance(table, Cube):
            raise StgnnError(f"{table.name} holds arrays. --sensors needs a table with ids.")
        self.name = table.name
        self.listed: list[str] | None = None
        """The ids of a file that is one line of them."""
        if (
            table.has_header
            and not table.sample[0]
            and not any(map(words.coordinate, table.columns))
        ):
            self.listed = [id for id in table.columns if id]
        elif (
            not table.has_header
            and len(table.sample[0]) == 1
            and all(cells[0].isdigit() for cells in table.sample)
        ):
            self.listed = [cells[0] for cells in table.sample]
        elif not table.sample[0]:
            raise StgnnError(f"{table.name} has no rows.")
        else:
            self.rows = Rows(table)

    def ids_in_order(self) -> list[str]:
        """For data that has no labels of its own."""
        if self.listed:
            return self.listed
        labels = self.rows.table.columns
        column = words.first_named(words.SENSOR, labels, range(len(labels))) or 0
        return [id for id in dict.fromkeys(self.rows.text(column)) if id]

    def attributes(self, ids: pd.Index, settings: ReadSettings, notes: list[str]) -> pd.DataFrame:
        """A row for each id in the table, also for those that are not among `ids`."""
        if self.listed:
            frame = pd.DataFrame({ID: matched(self.listed, ids)})
        else:
            key = self._id_column(ids)
            self.rows.keep(self.rows.text(key) != "")
            columns = {
                name: self._values(at, name, settings)
                for at, name in self._names(key, notes).items()
            }
            frame = pd.DataFrame(columns | {ID: matched(self.rows.text(key), ids)})
        if not frame[ID].isin(ids).any():
            raise no_match(self.name, frame[ID], ids)
        table, clashes = one_row_each(frame, settings)
        if len(clashes := clashes[clashes.index.isin(ids)]):
            line = np.flatnonzero(frame[ID] == clashes.index[0])[-1]
            raise StgnnError(
                f'{self.rows.place(line)}: sensor "{clashes.index[0]}" is listed before, with '
                f'another "{clashes.iloc[0]}". Remove a row, or choose with --duplicates first|last.'
            )
        if len(extra := table.index.difference(ids)):
            notes.append(
                f"In {self.name} but without readings ({len(extra):,}): {some(extra, 20)}."
            )
        if len(lacking := ids.difference(table.index)):
            notes.append(
                f"With readings but not in {self.name} ({len(lacking):,}): {some(lacking, 20)}."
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

    def _names(self, key: int, notes: list[str]) -> dict[int, str]:
        table = self.rows.table
        others = [at for at in range(len(table.columns)) if at != key]
        if table.has_header:
            names = {at: attribute_name(table.columns[at]) for at in others if table.columns[at]}
            if len(set(names.values())) < len(names):
                twice = [
                    table.label(at)
                    for at, name in names.items()
                    if list(names.values()).count(name) > 1
                ]
                raise StgnnError(f"{self.name}: {some(twice)} mean the same. Remove or rename one.")
            return names
        numeric = [at for at in others if table.kinds[at] == "number"]
        names = {at: f"column_{at + 1}" for at in others if table.kinds[at] != "blank"}
        if len(numeric) < 2:
            return names
        reach = np.nanmax(
            np.abs(self.rows.numbers(numeric[:2], ReadSettings(), thousands=False)), axis=0
        )
        pair = ["latitude", "longitude"][:: 1 if reach[0] <= 90 else -1]
        pair = pair if reach.min() <= 90 and reach.max() <= 180 else ["x", "y"]
        notes.append(
            f"{self.name} has no header: took its columns for the id, {' and '.join(pair)}."
        )
        return names | dict(zip(numeric, pair, strict=False))

    def _values(self, column: int, name: str, settings: ReadSettings) -> np.ndarray | pd.Series:
        rows = self.rows
        if name in LIFETIME:
            return rows.times(column, settings)
        if name in DEGREES:
            values = rows.numbers([column], settings, thousands=False)[:, 0]
            if (wrong := np.abs(values) > DEGREES[name]).any():
                raise StgnnError(
                    f"{rows.place(int(wrong.argmax()))}: {values[wrong][0]:g} cannot be a {name}. "
                    "Check that latitude and longitude are not swapped. Call projected coordinates x and y."
                )
            return values
        if name in ("x", "y"):
            return rows.numbers([column], settings)[:, 0]
        text = pd.Series(rows.text(column), dtype="str")
        # Codes with leading zeros, and long ones, are text though they look like numbers.
        if {kind_of_cell(cell) for cell in text.unique()} - {"blank"} == {
            "number"
        } and not text.str.match(r"0\d|\d{16}").any():
            try:
                return rows.numbers([column], settings)[:, 0]
            except StgnnError:
                pass
        return text.mask(text == "")


def attribute_name(label: str) -> str:
    name = words.coordinate(label) or words.key(label) or label
    return f"{name}_in_table" if re.fullmatch(f"time|sensor|{ID}", name) else name


def one_row_each(rows: pd.DataFrame, settings: ReadSettings) -> tuple[pd.DataFrame, pd.Series]:
    """Merge the rows of each id. Also gives a column on which they clash, for the ids that do.

    What clashes is left blank. Coordinates a few streets apart do not clash, and are averaged.
    """
    rows = rows.astype({ID: "str"})
    groups = rows.groupby(ID)
    if settings.duplicates in ("first", "last") or rows[ID].is_unique:
        return groups.last() if settings.duplicates == "last" else groups.first(), pd.Series()
    table, differs = groups.first(), groups.nunique() > 1
    distinct = rows.drop_duplicates()
    for name in (
        table.select_dtypes("number")
        if settings.duplicates
        else table.columns.intersection(list(DEGREES))
    ):
        values = distinct.sort_values(name).groupby(ID)[name]
        table[name] = table[name].mask(differs[name], values.mean())
        differs[name] = (values.max() - values.min() > SAME_SPOT_DEGREES) & (
            not settings.duplicates
        )
    vital = differs[differs.columns.intersection([*DEGREES, "x", "y", *LIFETIME])]
    vital = vital[vital.any(axis=1)]
    return table.mask(differs), vital.idxmax(axis=1) if len(vital) else pd.Series()


def stated_attributes(places: Sequence[pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    """One table of what the files of readings say about their sensors."""
    if not places:
        return pd.DataFrame()
    renamed = [
        part.rename(columns=lambda c: c if c == ID else attribute_name(c)) for part in places
    ]
    rows = pd.concat(
        [part.loc[:, ~part.columns.duplicated()] for part in renamed], ignore_index=True
    )
    table, clashes = one_row_each(rows, ReadSettings())
    if len(clashes):
        notes.append(f"The readings place {some(clashes.index)} at several spots. Give --sensors.")
    return table


def combined(tables: Sequence[pd.DataFrame], variables: Sequence[str]) -> pd.DataFrame:
    """Tables indexed by id as one, in which the earlier wins and a blank never does."""
    columns = {}
    for name in sorted({name for table in tables for name in table}):
        parts = [table[name].dropna() for table in tables if name in table]
        values = pd.concat([part for part in parts if len(part)] or parts)
        values = values[~values.index.duplicated()]
        title = f"{name}_in_table" if name in variables else name
        columns[title] = values.astype("str") if values.dtype.kind in "Ob" else values
    ids = pd.Index([], dtype="str").append([table.index for table in tables if len(table)])
    return pd.DataFrame(columns).reindex(ids.unique().sort_values().astype("str"))


def no_match(name: str, own: Sequence[str], ids: pd.Index) -> StgnnError:
    unpadded = {id.lstrip("0") for id in ids}.intersection(id.lstrip("0") for id in own)
    return StgnnError(
        f"No id in {name} matches a sensor of the readings. It has {some(dict.fromkeys(own), 3)}, "
        f"and they have {some(ids, 3)}. "
        + (
            "Ids are text: restore the leading zeros."
            if unpadded
            else "Spell the ids alike in both."
        )
    )
