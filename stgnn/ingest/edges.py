"""The user's graph: an edge list, or a matrix."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.formats import Input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.matrix import Matrix
from stgnn.ingest.settings import EdgeValues, ReadSettings
from stgnn.ingest.side_tables import Rows, compare_ids, matched, open_side
from stgnn.ingest.table import Table

# An end's column mentions one of the first words, or is called one of the second.
_ENDS = {
    "source": ("source from src origin", "node1 sensor1 u start"),
    "target": ("target to dst destination", "node2 sensor2 v end"),
}
_VALUES: dict[EdgeValues, str] = {
    "weight": "weight weights similarity strength",
    "distance": "distance dist cost length km",
}
PERIOD = ("valid_from", "valid_to")


class EdgeFile:
    def __init__(self, given: Input, settings: ReadSettings, notes: list[str]) -> None:
        self.given, self.notes = given, notes
        opened = open_side(given, settings, "the edges")
        self.name = opened.name
        self.matrix: Matrix | None = None
        self._may_be_list = (
            isinstance(opened, Table) and not opened.has_header and len(opened.columns) == 3
        )
        if isinstance(opened, Cube):
            self.matrix = Matrix.of_cube(opened)
        elif _named_ends(opened):
            self.rows = Rows(opened)
        elif opened.sample[0]:
            self.rows = Rows(opened)
            # A list's ids need not be numbers.
            with suppress(StgnnError) if self._may_be_list else nullcontext():
                self.matrix = Matrix.of_rows(self.rows, settings)
        else:
            self._reopen_without_header(settings)

    def ids_in_order(self, count: int) -> list[str] | None:
        """The ids of so many unlabelled columns, as this file shows them."""
        if self.matrix:
            return self.matrix.targets if len(self.matrix.values) == count else None
        ends = {id for at in _ends(self.rows.table) for id in self.rows.text(at)} - {""}
        if not all(map(str.isdecimal, ends)):
            return None
        numbers = set(map(int, ends))
        if 0 not in numbers and max(numbers, default=0) < count:
            raise StgnnError(
                f"{self.name} names neither sensor 0 nor sensor {count}, so it may count from 0 "
                "or from 1. Add --first-id 0 or --first-id 1."
            )
        first = int(0 not in numbers and max(numbers) == count)
        return [str(first + number) for number in range(count)]

    def edge_list(
        self, ids: pd.Index, orders: Sequence[list[str]], settings: ReadSettings
    ) -> pd.DataFrame:
        """As `GraphTimeline` takes it. `orders` is as for `Matrix.labelled`."""
        if self.matrix and not self._is_short_list(self.matrix, ids):
            matrix = self.matrix.labelled(orders, self.notes)
            kind = self._kind(matrix.values, matrix.looks_like_distances, settings)
            edges, named = matrix.edge_list(kind, ids), matched(matrix.targets, ids)
        else:
            edges = self._from_list(ids, settings)
            named = pd.concat([edges["source"], edges["target"]]).to_numpy()
        compare_ids(self.name, pd.Index(named).unique(), ids, self.notes)
        if settings.undirected:
            back = edges.rename(columns={"source": "target", "target": "source"})
            edges = pd.concat([edges, back]).drop_duplicates(_link_columns(edges))
        return edges.sort_values(_link_columns(edges), ignore_index=True)

    def _is_short_list(self, matrix: Matrix, ids: pd.Index) -> bool:
        """Three or four links without a header have the shape of a matrix."""
        if not self._may_be_list:
            return False
        labels = ids if matrix.targets is None else matched(matrix.targets, ids)
        if len(matrix.values) == len(ids) and set(labels) == set(ids):
            return False
        return all(set(matched(self.rows.text(at), ids)) <= set(ids) for at in (0, 1))

    def _reopen_without_header(self, settings: ReadSettings) -> None:
        table = open_side(self.given, settings, "the edges", header_row=0)
        assert isinstance(table, Table)
        self.rows = Rows(table)

    def _from_list(self, ids: pd.Index, settings: ReadSettings) -> pd.DataFrame:
        if not _named_ends(self.rows.table) and ids.isin(self.rows.table.columns[:2]).any():
            self._reopen_without_header(settings)
        table = self.rows.table
        ends = _ends(table)
        filled = np.sum([self.rows.text(at) != "" for at in ends], axis=0)
        if (half := (filled == 1) & ~self.rows.are_totals()).any():
            raise StgnnError(f"{self.rows.place(int(half.argmax()))}: the link lacks an end.")
        rows = self.rows = self.rows.where(filled == 2)
        sources, targets = (matched(rows.text(at), ids) for at in ends)
        edges = pd.DataFrame({"source": sources, "target": targets}, dtype="str")
        period = {
            name: at for name in PERIOD if (at := words.find(name, table.columns)) is not None
        }
        others = [at for at in range(len(table.columns)) if at not in (*ends, *period.values())]
        kind, values = self._values(others, sources == targets, settings)
        edges[kind] = values
        for name, at in period.items():
            edges[name] = rows.times(at, settings)
        if len(period) == 2 and (backwards := edges["valid_to"] <= edges["valid_from"]).any():
            raise StgnnError(
                f"{rows.place(int(backwards.argmax()))}: valid_to must come after valid_from. "
                "A link holds up to its valid_to, and not at it."
            )
        return self._without_duplicates(edges, kind, settings)

    def _values(
        self, columns: list[int], loops: np.ndarray, settings: ReadSettings
    ) -> tuple[EdgeValues, np.ndarray]:
        table = self.rows.table
        named = {
            kind: at
            for kind, spellings in _VALUES.items()
            for at in reversed(columns)
            if words.mentions(spellings, table.columns[at])
        }
        if named:
            kind = settings.edge_values if settings.edge_values in named else next(iter(named))
            return settings.edge_values or kind, self._numbers(named[kind], settings)
        numeric = [at for at in columns if table.kinds[at] == "number"]
        if table.has_header:
            numeric = [
                at for at in numeric if words.bare(table.columns[at]) not in ("", "id", "index")
            ]
        if not numeric:
            return "weight", np.ones(len(loops))
        if len(numeric) > 1:
            raise StgnnError(
                f"{self.name}: a link's value may be in {some(map(table.label, numeric))}. "
                'Call one of them "weight" or "distance".'
            )
        values = self._numbers(numeric[0], settings)
        return self._kind(values, bool(loops.any() and not values[loops].any()), settings), values

    def _numbers(self, column: int, settings: ReadSettings) -> np.ndarray:
        values = self.rows.numbers([column], settings)[:, 0]
        if (wrong := ~(values >= 0)).any():
            raise StgnnError(
                f"{self.rows.place(int(wrong.argmax()))}: the link's weight or distance is blank, "
                "infinite or negative. Give it a number, or remove the row."
            )
        return values

    def _kind(self, values: np.ndarray, like_distances: bool, settings: ReadSettings) -> EdgeValues:
        """What numbers are that have no name. Those that never pass 1 are weights."""
        if settings.edge_values:
            return settings.edge_values
        if (large := (values > 1).any()) and not like_distances:
            raise StgnnError(
                f"{self.name} does not say whether its numbers are weights (more is closer) or "
                "distances. Add --edge-values weight or --edge-values distance."
            )
        kind: EdgeValues = "distance" if large else "weight"
        self.notes.append(f"Took the numbers in {self.name} for {kind}s (see --edge-values).")
        return kind

    def _without_duplicates(
        self, edges: pd.DataFrame, kind: str, settings: ReadSettings
    ) -> pd.DataFrame:
        link, distinct = _link_columns(edges), edges.drop_duplicates()
        if not (clash := distinct.duplicated(link)).any():
            return distinct
        if settings.duplicates is None:
            row = distinct[clash].iloc[0]
            raise StgnnError(
                f"{self.rows.place(row.name)}: the link {some(row[list(_ENDS)])} is listed before, "
                f"with another {kind}. Choose with --duplicates first|last|mean."
            )
        rows = distinct.sort_values(kind) if settings.duplicates == "mean" else edges
        merged = rows.groupby(link, dropna=False, as_index=False)[kind].agg(settings.duplicates)
        return merged[edges.columns]


def merge_edges(old: pd.DataFrame | None, new: pd.DataFrame | None) -> pd.DataFrame | None:
    """A new row replaces those with its ends and its `valid_from`."""
    if old is None or new is None:
        return new if old is None else old
    if ("weight" in old) != ("weight" in new):
        kind = "weight" if "weight" in old else "distance"
        raise StgnnError(f"The network's edges have a {kind}, so the new ones need a {kind} too.")
    edges = pd.concat([old, new], ignore_index=True)
    same = [name for name in _link_columns(edges) if name != "valid_to"]
    links = edges.groupby(same, dropna=False).ngroup()
    replaced = links.isin(links[len(old) :]) & (edges.index < len(old))
    return edges[~replaced].sort_values(_link_columns(edges), ignore_index=True)


def _ends(table: Table) -> list[int]:
    others = " ".join([*_VALUES.values(), "valid"])
    unnamed = [at for at, label in enumerate(table.columns) if not words.mentions(others, label)]
    if len(ends := _named_ends(table) or unnamed[:2]) < 2:
        raise StgnnError(f'{table.name} needs the columns "source" and "target". Add them.')
    return ends


def _named_ends(table: Table) -> list[int]:
    labels = table.columns
    columns = [at for at, label in enumerate(labels) if not words.mentions("valid", label)]
    ends = []
    for mentioned, whole in _ENDS.values():
        found = words.first_named(f"{mentioned} {whole}", labels, columns)
        mentions = [at for at in columns if words.mentions(mentioned, labels[at])]
        ends += mentions[:1] if found is None else [found]
    return ends if len(set(ends)) == 2 else []


def _link_columns(edges: pd.DataFrame) -> list[str]:
    return [name for name in (*_ENDS, *PERIOD) if name in edges]
