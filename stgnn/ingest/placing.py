"""Put one variable's readings on the grid: each at the first grid time at or after its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest.pieces import Piece
from stgnn.ingest.settings import Aggregate, ReadSettings
from stgnn.network.grid import TimeGrid

MERGED_AT_ONCE = 4_000_000
OPEN_READINGS = "open_readings"


@dataclass
class Placed:
    values: np.ndarray
    """(time, sensor)"""
    incomplete: np.ndarray | None
    """Cells that were made of only some of their step's readings, which may have come before."""
    open_readings: pd.DataFrame | None
    """`sensor_id, time, value` of each sensor's newest step, to which more readings may come."""


@dataclass
class Placer:
    """A cell is a step and a sensor, numbered row by row.

    `reading_step` is set where several regular readings make one step.
    """

    pieces: Sequence[Piece]
    grid: TimeGrid
    steps: int
    ids: pd.Index
    settings: ReadSettings
    reading_step: pd.Timedelta | None
    notes: list[str]

    def place(self, earlier: pd.DataFrame | None) -> Placed:
        """`earlier` are the open readings of a stored network."""
        shape = (self.steps, len(self.ids))
        values, counts = np.full(shape, np.nan), np.zeros(shape, np.int32)
        moved = 0
        for piece in self.pieces:
            cells, off_grid = self._cells(piece)
            filled = np.isfinite(piece.values)
            moved += int(filled[off_grid].sum())
            values.put(cells[filled], piece.values[filled])
            np.add.at(counts.ravel(), cells[filled], np.int32(1))
        # Only cells with several readings need the slow work of sorting them.
        reopened = self._reopened(earlier, counts.ravel())
        crowded = counts > 1
        crowded.put(reopened["cell"], True)
        statistic = "mean" if self._rule == "mean" else "sum"
        for start, stop in self._chunks(counts.sum(axis=1, where=crowded)):
            readings = self._readings(crowded.ravel(), reopened, start, stop)
            merged = readings.groupby("cell")["value"].agg([statistic, "size"])
            values.put(merged.index, merged[statistic])
            counts.put(merged.index, merged["size"])
        if not (moved or self.reading_step or len(reopened)):
            return Placed(values, None, None)
        incomplete = self._incomplete(values, counts, moved)
        incomplete.put(reopened["cell"], False)
        return Placed(values, incomplete, self._open_readings(counts, reopened))

    @property
    def _rule(self) -> Aggregate:
        """An input's mean tells a model as much as its sum would, and suits a temperature too."""
        return self.settings.aggregate if self._variable in self.settings.target else "mean"

    @property
    def _variable(self) -> str:
        return self.pieces[0].variable

    def _cells(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """Each value's cell, and whether each row is off the grid."""
        codes, times = pd.factorize(piece.times)
        positions = self.grid.ceil(times)
        off_grid = self.grid.times(positions) != times
        columns = piece.sensors.among(self.ids)
        cells = positions[codes, None] * len(self.ids) + columns
        return np.broadcast_to(cells, piece.values.shape), off_grid[codes]

    def _reopened(self, earlier: pd.DataFrame | None, counts: np.ndarray) -> pd.DataFrame:
        """The earlier readings in cells that now get more."""
        if earlier is None:
            return pd.DataFrame(
                {"cell": np.zeros(0, int), "time": self.grid.times([]), "value": np.zeros(0)}
            )
        columns = self.ids.get_indexer(earlier["sensor_id"])
        cells = self.grid.ceil(earlier["time"]) * len(self.ids) + columns
        inside = (columns >= 0) & (cells >= 0) & (cells < len(counts))
        rows = earlier.assign(cell=cells)[inside]
        return rows.loc[counts[rows["cell"]] > 0, ["cell", "time", "value"]]

    def _chunks(self, per_step: np.ndarray) -> Iterator[tuple[int, int]]:
        """Runs of steps whose crowded cells are few enough to sort at once."""
        busy = np.flatnonzero(per_step)
        chunk = per_step[busy].cumsum() // MERGED_AT_ONCE
        for steps in np.split(busy, np.flatnonzero(np.diff(chunk)) + 1) if len(busy) else []:
            yield int(steps[0]), int(steps[-1]) + 1

    @cached_property
    def _spans(self) -> list[np.ndarray]:
        return [self.grid.ceil([piece.times.min(), piece.times.max()]) for piece in self.pieces]

    def _readings(
        self, wanted: np.ndarray, reopened: pd.DataFrame, start: int, stop: int
    ) -> pd.DataFrame:
        """The readings in the wanted cells of these steps: one for each sensor and time."""
        first, last = start * len(self.ids), stop * len(self.ids)
        parts = []
        for number, (piece, span) in enumerate(zip(self.pieces, self._spans, strict=True)):
            if span[1] >= start and span[0] < stop:
                cells, _ = self._cells(piece)
                inside = wanted[cells] & (cells >= first) & (cells < last)
                at = np.nonzero(inside & np.isfinite(piece.values))
                found = {"cell": cells[at], "time": piece.times[at[0]], "value": piece.values[at]}
                parts.append(pd.DataFrame(found | {"piece": np.int32(number), "row": at[0]}))
        readings = self._without_duplicates(pd.concat(parts, ignore_index=True))
        if len(older := reopened[reopened["cell"].between(first, last - 1)]):
            readings = pd.concat([readings, older]).drop_duplicates(["cell", "time"])
        # Sorted, so that a sum's rounding does not depend on the order of the rows.
        return readings.iloc[np.lexsort((readings["time"], readings["cell"]))]

    def _without_duplicates(self, readings: pd.DataFrame) -> pd.DataFrame:
        same = ["cell", "time"]
        if not (again := readings.duplicated(same, keep=False)).any():
            return readings
        twins, rule = readings[again], self.settings.duplicates
        distinct = twins.drop_duplicates([*same, "value"])
        if rule is None and (clash := distinct.duplicated(same)).any():
            second = distinct[clash].iloc[0]
            raise self._conflict(distinct[(distinct[same] == second[same]).all(axis=1)])
        ordered = distinct.sort_values("value") if rule == "mean" else twins
        merged = ordered.groupby(same, as_index=False)["value"].agg(rule or "first")
        return pd.concat([readings[~again], merged])

    def _conflict(self, rows: pd.DataFrame) -> StgnnError:
        one, other = (next(rows.iloc[[at]].itertuples()) for at in (0, 1))
        first, second = (self.pieces[row.piece] for row in (one, other))
        here, there = second.place(second.lines[other.row]), first.place(first.lines[one.row])
        id = self.ids[one.cell % len(self.ids)]
        subject = f'sensor "{id}"' if id else f'"{self._variable}"'
        hints = ""
        if not second.sensors.by_row and first.place == second.place:
            hints += " If a column holds the sensor's id, name it with --sensor."
        elif not second.sensors.by_row:
            hints += " If each file is one sensor's, add --sensor-from file."
        if not self.grid.timezone and one.time.hour < 4 and one.time.day_name() == "Sunday":
            hints += " If the clocks went back that night, give --timezone."
        return StgnnError(
            f"{here}: {subject} has two values at {self.grid.shown([one.time])[0]} ({one.value} "
            f"and {other.value}; the first is in {there}).\n"
            f"Choose one with --duplicates first|last|mean.{hints}"
        )

    def _incomplete(self, values: np.ndarray, counts: np.ndarray, moved: int) -> np.ndarray:
        name, rule = self._variable, self._rule
        if self.reading_step is None:
            if moved:
                self.notes.append(
                    f'Moved {moved:,} readings of "{name}" on to the next time of the grid. '
                    f"{(counts > 1).sum():,} steps got several, and hold their "
                    f"{rule.removeprefix('partial-')} (see --step and --aggregate)."
                )
            # The files may begin or end in the middle of a step.
            incomplete = np.zeros(counts.shape, bool)
            incomplete[[0, -1]] = counts[[0, -1]] < counts.max(axis=0)
            return incomplete
        bounds = self.grid.times(np.arange(-1, self.steps))
        expected = np.floor((bounds[1:] - bounds[:-1]) / self.reading_step + 0.1).to_numpy()
        incomplete = (counts > 0) & (counts < expected[:, None])
        if rule == "sum" and incomplete.any():
            values[incomplete] = np.nan
            self.notes.append(
                f'Left {incomplete.sum():,} steps of "{name}" missing, as they lack readings and '
                "their sums would be too low. To keep those, choose --aggregate partial-sum."
            )
        return incomplete

    def _open_readings(self, counts: np.ndarray, reopened: pd.DataFrame) -> pd.DataFrame | None:
        newest = self.steps - 1 - (counts > 0)[::-1].argmax(axis=0)
        wanted = (np.arange(self.steps)[:, None] == newest).ravel()
        rows = self._readings(wanted, reopened[wanted[reopened["cell"]]], 0, self.steps)
        ids = self.ids[rows["cell"].to_numpy() % len(self.ids)]
        return rows[["time", "value"]].assign(sensor_id=ids).reset_index(drop=True)
