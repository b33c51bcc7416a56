"""A square matrix of weights or distances, with or without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.settings import EdgeValues, ReadSettings
from stgnn.ingest.side_tables import Rows, matched


@dataclass
class Matrix:
    """A link runs from the sensor of its row to that of its column."""

    name: str
    values: np.ndarray
    sources: list[str] | None = None
    targets: list[str] | None = None

    @classmethod
    def of_cube(cls, cube: Cube) -> "Matrix":
        values, *others = cube.variables.values()
        if others or values.ndim != 2 or len(values) != values.shape[1]:
            raise StgnnError(f"{cube.name} holds no square matrix, which --edges needs.")
        return cls(cube.name, np.array(values, np.float64), cube.ids, cube.ids)

    @classmethod
    def of_rows(cls, rows: Rows, settings: ReadSettings) -> "Matrix | None":
        """None if the table is no matrix."""
        table, height = rows.table, len(rows.batch.lines)
        columns = [
            at for at, kind in enumerate(table.kinds) if kind != "blank" or table.columns[at]
        ]
        if abs(len(columns) - height) > 1:
            return None
        if table.has_header:
            return cls._labelled(rows, {at: table.columns[at] for at in columns}, settings)
        # Numeric labels look like one more row.
        first_row = {at: rows.batch.cell(0, at) for at in columns}
        unlike_data = height > len(columns) or not first_row[columns[0]][:1].isdigit()
        if height > 1 and unlike_data:
            below = rows.where(np.arange(height) > 0)
            if matrix := cls._labelled(below, first_row, settings):
                return matrix
        if len(columns) == height and all(table.kinds[at] == "number" for at in columns):
            return cls(table.name, rows.numbers(columns, settings))
        return None

    @classmethod
    def _labelled(
        cls, rows: Rows, header: dict[int, str], settings: ReadSettings
    ) -> "Matrix | None":
        """The rows follow the header's order, unless one column labels them."""
        sources = list(header.values())
        if len(header) == len(rows.batch.lines) + 1:
            for key in header:
                others = {at: label for at, label in header.items() if at != key}
                sources = list(rows.text(key))
                if set(matched(sources, pd.Index(others.values()))) == set(others.values()):
                    header = others
                    break
        numeric = all(rows.table.kinds[at] in ("number", "blank") for at in header)
        if len(header) != len(rows.batch.lines) or not numeric:
            return None
        values = rows.numbers(list(header), settings)
        return cls(rows.table.name, values, sources, list(header.values()))

    def labelled(self, orders: Sequence[list[str]], notes: list[str]) -> "Matrix":
        """`orders` are the lists of ids whose order a matrix without labels may follow."""
        if self.sources:
            return self
        fitting = {tuple(order) for order in orders if len(order) == len(self.values)}
        if len(fitting) != 1:
            cause = f"no file lists {len(self.values)} sensors in order"
            raise StgnnError(
                f"{self.name} is a matrix without labels, and "
                f"{'the other files list the sensors in different orders' if fitting else cause}. "
                "Put the ids above its columns. If it is an edge list, give it the header "
                "source,target,weight."
            )
        order = list(fitting.pop())
        notes.append(f"{self.name} has no labels: took its order to be {some(order, 3)}.")
        return replace(self, sources=order, targets=order)

    @property
    def looks_like_distances(self) -> bool:
        """Full and symmetric, with each sensor at zero from itself."""
        symmetric = np.allclose(self.values, self.values.T, equal_nan=True)
        return self._is_full and symmetric and not np.nansum(self.values[~self._apart])

    def edge_list(self, kind: EdgeValues, ids: pd.Index) -> pd.DataFrame:
        if (self.values < 0).any():
            raise StgnnError(f"{self.name} holds negative numbers, which no weight or distance is.")
        linked = np.isfinite(self.values)
        # A zero means no link, except in a full table of distances.
        if kind == "weight" or not self._is_full:
            linked &= (self.values > 0) & self._apart
        rows, columns = np.nonzero(linked)
        ends = {
            "source": matched(self.sources, ids)[rows],
            "target": matched(self.targets, ids)[columns],
        }
        return pd.DataFrame(ends, dtype="str").assign(**{kind: self.values[linked]})

    @property
    def _apart(self) -> np.ndarray:
        targets = pd.Index(self.targets)
        return matched(self.sources, targets)[:, None] != targets.to_numpy(object)

    @property
    def _is_full(self) -> bool:
        between = self.values[self._apart]
        return len(between) > 0 and np.mean(between != 0) >= 0.9
