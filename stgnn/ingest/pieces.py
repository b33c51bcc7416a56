"""Readings as they leave a file: some rows of one variable, not yet on a grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

WHOLE_NETWORK = ""
"""Stands for the sensor of a variable that is one for the whole network."""


class Sensors(NamedTuple):
    """Whose each value is. `codes` index `ids`, and are (row, 1) or (1, column)."""

    ids: pd.Index
    codes: np.ndarray

    @property
    def by_row(self) -> bool:
        return len(self.codes) > 1

    def among(self, ids: pd.Index) -> np.ndarray:
        """As positions in `ids`, with -1 for a sensor that is not there."""
        return ids.get_indexer(self.ids)[self.codes]


def each_column(ids: Sequence[str]) -> Sensors:
    return Sensors(pd.Index(ids, dtype="str"), np.arange(len(ids))[None])


def one_sensor(id: str) -> Sensors:
    return each_column([id])


@dataclass(eq=False)
class Piece:
    variable: str
    times: np.ndarray
    values: np.ndarray
    """(row, column)"""
    sensors: Sensors
    lines: pd.Index
    place: Callable[[int], str]
    """Names a line for the user."""

    @property
    def shared(self) -> bool:
        return self.sensors.ids[0] == WHOLE_NETWORK

    def where(self, keep: np.ndarray) -> "Piece":
        ids, codes = self.sensors
        sensors = Sensors(ids, codes[keep] if self.sensors.by_row else codes)
        times, values, lines = self.times[keep], self.values[keep], self.lines[keep]
        return Piece(self.variable, times, values, sensors, lines, self.place)

    def for_whole_network(self) -> "Piece":
        return replace(self, sensors=one_sensor(WHOLE_NETWORK))


@dataclass(eq=False)
class File:
    """A file's pieces, and what it says about their times."""

    name: str
    pieces: list[Piece]
    in_utc: bool = False
    utc_by_convention: bool = False
    zone: str | None = None
    """The zone that the type of its times names."""
    has_local_offsets: bool = False
