"""The user's graph: an edge list, or a matrix with or without labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.formats import Input
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.sensors import no_match
from stgnn.ingest.settings import EdgeValues, ReadSettings
from stgnn.ingest.side_tables import Rows, matched, open_side
from stgnn.ingest.table import Table

_ENDS = {
    "source": "source from src origin source_id from_id from_node node1 sensor1 u start",
    "target": "target to dst destination target_id to_id to_node node2 sensor2 v end",
}
_VALUES: dict[EdgeValues, str] = {
    "weight": "weight weights similarity strength",
    "distance": "distance dist cost length km",
}
PERIOD = ("valid_from", "valid_to")


class EdgeFile:
    def __init__(self, given: Input, settings: ReadSettings) -> None:
        self.given = given
        self.matrix: np.ndarray | None = None
        self.labels: tuple[list[str], list[str]] | None = None
        """The ids of the matrix's rows and of its columns."""
        opened = open_side(given, settings, "the edges")
        self.name = opened.name
        if isinstance(opened, Cube):
            self._take_array(opened)
        elif not opened.sample[0]:
            if self._named_ends(opened):
                raise StgnnError(f"{self.name} has no rows. For no links, choose --graph none.")
            self.rows = Rows(open_side(given, settings, "the edges", header_row=0))
        else:
            self.rows = Rows(opened)
            if not self._named_ends(opened):
                self._take_matrix(settings)

    def ids_in_order(self, count: int, first_id: int | None) -> list[str] | None:
        """The ids of so many unlabelled columns, as this file shows them."""
        if self.matrix is not None:
            return self.labels[1] if self.labels and len(self.matrix) == count else None
        ends = {id for at in self._ends() for id in self.rows.text(at)} - {""}
        if first_id is not None or not all(map(str.isdecimal, ends)):
            return None
        numbers = set(map(int, ends))
        if 0 in numbers or count in numbers or max(numbers, default=0) > count:
            first = int(0 not in numbers and max(numbers, default=0) == count)
            return [str(first + number) for number in range(count)]
        raise StgnnError(
            f"{self.name} names neither sensor 0 nor sensor {count}, so it may count from 0 or "
            "from 1. Add --first-id 0 or --first-id 1."
        )

    def edge_list(
        self, ids: pd.Index, orders: Sequence[list[str]], settings: ReadSettings, notes: list[str]
    ) -> pd.DataFrame:
        """`orders` are the lists of ids whose order a matrix without labels may follow."""
        if self.matrix is None:
            edges = self._from_list(ids, settings, notes)
        else:
            edges = self._from_matrix(self.matrix, ids, orders, settings, notes)
        named = pd.Index(pd.concat([edges["source"], edges["target"]]).unique())
        if len(edges) and not named.isin(ids).any():
            raise no_match(self.name, named, ids)
        if len(extra := named.difference(ids)):
            notes.append(
                f"In {self.name} but without readings ({len(extra):,}): {some(extra, 20)}."
            )
        if len(lacking := ids.difference(named)):
            notes.append(
                f"With readings but no link in {self.name} ({len(lacking):,}): {some(lacking, 20)}."
            )
        if settings.undirected:
            back = edges.rename(columns={"source": "target", "target": "source"})
            edges = pd.concat([edges, back]).drop_duplicates(_link_columns(edges))
        return edges.sort_values(_link_columns(edges), ignore_index=True)

    def _take_array(self, cube: Cube) -> None:
        matrix, *others = cube.variables.values()
        if others or matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
            raise StgnnError(f"{self.name} holds no square matrix, which --edges needs.")
        self.matrix = np.array(matrix, np.float64)
        self.labels = (cube.ids, cube.ids) if cube.ids else None

    def _take_matrix(self, settings: ReadSettings) -> None:
        """Leaves `matrix` unset if the table is no matrix."""
        rows, table = self.rows, self.rows.table
        height = len(rows.batch.lines)
        columns = [
            at for at, label in enumerate(table.columns) if label or table.kinds[at] != "blank"
        ]
        header = [table.columns[at] for at in columns]
        if not table.has_header and len(columns) == height - 1:
            header = [rows.batch.cell(0, at) for at in columns]
        elif not table.has_header and len(columns) == height:
            first_row = [rows.batch.cell(0, at) for at in columns]
            same_ids = sorted(first_row[1:]) == sorted(rows.text(columns[0])[1:])
            header = first_row if same_ids and not first_row[0][:1].isdigit() else header
        if any(header) and not table.has_header:
            rows.keep(np.arange(height) > 0)
            height -= 1
        keyed = [at for at in columns if len(columns) == height + 1 and any(header)]
        key = next(
            (
                at
                for at in keyed
                if set(rows.text(at))
                == {h for c, h in zip(columns, header, strict=True) if c != at}
            ),
            None,
        )
        if key is not None:
            self.labels = (
                list(rows.text(key)),
                [h for c, h in zip(columns, header, strict=True) if c != key],
            )
            columns.remove(key)
        elif len(columns) != height or any(
            table.kinds[at] not in ("number", "blank") for at in columns
        ):
            return
        elif any(header):
            self.labels = (header, header)
        self.matrix = rows.numbers(columns, settings)

    def _from_matrix(
        self,
        matrix: np.ndarray,
        ids: pd.Index,
        orders: Sequence[list[str]],
        settings: ReadSettings,
        notes: list[str],
    ) -> pd.DataFrame:
        if self.labels is None:
            fitting = {tuple(order) for order in orders if len(order) == len(matrix)}
            if len(fitting) != 1:
                cause = (
                    "the sensor table and the readings list the sensors in different orders"
                    if fitting
                    else f"no file lists {len(matrix)} sensors in order"
                )
                raise StgnnError(
                    f"{self.name} is a matrix without labels, and {cause}. Put the ids above its "
                    "columns. If it is an edge list, give it the header source,target,weight."
                )
            self.labels = (order := list(fitting.pop()), order)
            notes.append(f"{self.name} has no labels: took its order to be {some(order, 3)}.")
        if (matrix < 0).any():
            raise StgnnError(
                f"{self.name} holds negative numbers. Weights and distances cannot be."
            )
        apart = ~np.equal.outer(*(np.array(labels, object) for labels in self.labels))
        dense = apart.any() and np.mean(matrix[apart] != 0) >= 0.9
        distances = dense and not np.nansum(matrix[~apart]) and np.nanmax(matrix) > 1
        kind = self._kind(
            settings,
            notes,
            matrix,
            looks_like_distances=distances and np.allclose(matrix, matrix.T, equal_nan=True),
        )
        # Every model adds a sensor's own state itself. The distance kernel's width counts it.
        linked = (matrix > 0) & apart if kind == "weight" or not dense else np.isfinite(matrix)
        source, target = np.nonzero(linked)
        ends = {
            "source": matched(self.labels[0], ids)[source],
            "target": matched(self.labels[1], ids)[target],
        }
        return pd.DataFrame(ends, dtype="str").assign(**{kind: matrix[linked]})

    def _from_list(self, ids: pd.Index, settings: ReadSettings, notes: list[str]) -> pd.DataFrame:
        table = self.rows.table
        if table.has_header and not self._named_ends(table) and ids.isin(table.columns[:2]).any():
            self.rows = Rows(table := open_side(self.given, settings, "the edges", header_row=0))
        rows, ends = self.rows, self._ends()
        blank = [rows.text(at) == "" for at in ends]
        if (half := blank[0] != blank[1]).any():
            if not (totals := pd.Series(rows.text(0)).str.match(words.SUMMARY_ROW))[half].all():
                raise StgnnError(
                    f"{rows.place(int((half & ~totals).argmax()))}: the link lacks an end."
                )
        rows.keep(~blank[0] & ~blank[1])
        edges = pd.DataFrame(
            {end: matched(rows.text(at), ids) for end, at in zip(_ENDS, ends, strict=True)},
            dtype="str",
        )
        period = {
            name: at for name in PERIOD if (at := words.find(name, table.columns)) is not None
        }
        others = [at for at in range(len(table.columns)) if at not in (*ends, *period.values())]
        kind, values = self._values(
            others, (edges["source"] == edges["target"]).to_numpy(), settings, notes
        )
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
        self, columns: list[int], loops: np.ndarray, settings: ReadSettings, notes: list[str]
    ) -> tuple[EdgeValues, np.ndarray]:
        rows, table = self.rows, self.rows.table
        named = {
            kind: at
            for kind, spellings in _VALUES.items()
            for at in reversed(columns)
            if words.mentions(spellings, table.columns[at])
        }
        numeric = [
            at
            for at in columns
            if table.kinds[at] == "number"
            and not words.is_one_of("id index", table.columns[at])
            and (table.columns[at] or not table.has_header)
        ]
        if not named and not numeric:
            return "weight", np.ones(len(loops))
        if not named and len(numeric) > 1:
            raise StgnnError(
                f"{self.name}: a link's value may be in {some(map(table.label, numeric))}. "
                'Call one of them "weight" or "distance".'
            )
        stated = settings.edge_values if settings.edge_values in named else next(iter(named), None)
        values = rows.numbers([named[stated] if stated else numeric[0]], settings)[:, 0]
        if (wrong := ~(values >= 0)).any():
            raise StgnnError(
                f"{rows.place(int(wrong.argmax()))}: the link's weight or distance is blank, "
                "infinite or negative. Give it a number, or remove the row."
            )
        if stated:
            return settings.edge_values or stated, values
        return self._kind(
            settings,
            notes,
            values,
            looks_like_distances=loops.any() and not values[loops].any() and values.max() > 1,
        ), values

    def _kind(
        self,
        settings: ReadSettings,
        notes: list[str],
        values: np.ndarray,
        *,
        looks_like_distances: bool,
    ) -> EdgeValues:
        if settings.edge_values:
            return settings.edge_values
        if not looks_like_distances and np.nanmax(values) > 1:
            raise StgnnError(
                f"{self.name} does not say whether its numbers are weights (more is closer) or "
                "distances. Add --edge-values weight or --edge-values distance."
            )
        kind: EdgeValues = "distance" if looks_like_distances else "weight"
        notes.append(f"Took the numbers in {self.name} for {kind}s (see --edge-values).")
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
                f'{self.rows.place(row.name)}: the link from "{row["source"]}" to "{row["target"]}" '
                f"is listed before, with another {kind}. Choose with --duplicates first|last|mean."
            )
        rows = distinct.sort_values(kind) if settings.duplicates == "mean" else edges
        return rows.groupby(link, dropna=False, as_index=False)[kind].agg(settings.duplicates)[
            edges.columns
        ]

    def _ends(self) -> list[int]:
        if len((table := self.rows.table).columns) < 2:
            raise StgnnError(f"{self.name} has one column. An edge list has source and target.")
        if ends := self._named_ends(table):
            return ends
        values = " ".join([*_VALUES.values(), "valid"])
        unnamed = [
            at for at, label in enumerate(table.columns) if not words.mentions(values, label)
        ]
        return (unnamed if len(unnamed) > 1 else [0, 1])[:2]

    @staticmethod
    def _named_ends(table: Table) -> list[int]:
        labels = table.columns
        columns = [at for at, label in enumerate(labels) if not words.mentions("valid", label)]
        ends = []
        for spellings in _ENDS.values():
            strong = " ".join(spellings.split()[:4])
            mentioned = [at for at in columns if words.mentions(strong, labels[at])]
            found = words.first_named(spellings, labels, columns)
            ends += mentioned[:1] if found is None else [found]
        return ends if len(set(ends)) == 2 else []


def _link_columns(edges: pd.DataFrame) -> list[str]:
    return [name for name in (*_ENDS, *PERIOD) if name in edges]
