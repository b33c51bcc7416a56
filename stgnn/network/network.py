"""A sensor network: readings on a time grid, and the graph that links the sensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, DTypeLike

from stgnn.errors import StgnnError
from stgnn.graphs import builders
from stgnn.graphs.recipe import Builder, GraphRecipe
from stgnn.graphs.timeline import GraphTimeline
from stgnn.network.grid import Time, TimeGrid

if TYPE_CHECKING:
    from stgnn.graphs.backend import DGLGraph

Role = Literal["target", "past", "known"]
CORRELATION_STEPS = 10_000
CORRELATION_CELLS = 2**25
"""Every pair is compared, so more sensors get fewer steps, and the work grows only as they do."""
SCAN_STEPS = 256
PART_CELLS = 2**19
PROBED_SENSORS = 16


@dataclass(frozen=True, eq=False)
class SensorNetwork:
    """Readings and their graph. Make one with `stgnn.read`.

    `dataset` has the dimensions `time` (the grid from position 0) and `sensor` (ids as text,
    sorted). Each variable is float64 on (time, sensor), or on (time,) if it is one for the whole
    network, with NaN for no reading and a `role` attribute. Coordinates along `sensor` are the
    sensor table. `edges` is the user's edge list, as `GraphTimeline` describes it.
    """

    dataset: xr.Dataset
    grid: TimeGrid
    edges: pd.DataFrame | None = None
    recipe: GraphRecipe = field(default_factory=GraphRecipe)
    source: dict[str, Any] = field(default_factory=dict)
    """How the files were read, as JSON, so that more files can be read the same way."""

    @property
    def steps(self) -> int:
        return self.dataset.sizes["time"]

    @cached_property
    def sensors(self) -> pd.DataFrame:
        """The sensor table, indexed by id."""
        # `values`, since `to_numpy` imports Dask.
        columns = {
            str(name): variable.values
            for name, variable in self.dataset.coords.variables.items()
            if variable.dims == ("sensor",) and name != "sensor"
        }
        ids = pd.Index(self.dataset.variables["sensor"].values, dtype="str", name="sensor_id")
        return pd.DataFrame(columns, index=ids)

    def variables(self, role: Role) -> list[str]:
        held = self.dataset.data_vars.items()
        return sorted(str(name) for name, values in held if values.attrs["role"] == role)

    def readings(
        self,
        names: Sequence[str],
        start: int,
        stop: int,
        sensors: ArrayLike | None = None,
        dtype: DTypeLike = np.float64,
    ) -> np.ndarray:
        """Positions `start` to `stop` as (time, sensor, variable), NaN where they are off the end.

        `sensors` are positions in the sensor table, in any order, with -1 for a sensor that has
        no readings. A stored network reads only these rows and columns, and keeps none in memory.
        """
        return self.readings_at(names, np.arange(start, stop), sensors, dtype)

    def readings_at(
        self,
        names: Sequence[str],
        positions: np.ndarray,
        sensors: ArrayLike | None = None,
        dtype: DTypeLike = np.float64,
    ) -> np.ndarray:
        """As `readings`, at any rising positions."""
        everyone = np.arange(len(self.sensors))
        chosen = everyone if sensors is None else np.asarray(sensors, np.int64)
        columns = slice(None) if np.array_equal(chosen, everyone) else chosen.clip(0)
        values = np.empty((len(positions), len(chosen), len(names)), dtype)
        first, stop = positions.searchsorted([0, self.steps])
        values[:first] = values[stop:] = np.nan
        size = max(1, PART_CELLS // max(1, len(chosen)))
        for part in (slice(at, min(at + size, stop)) for at in range(first, stop, size)):
            rows = positions[part]
            is_run = rows[-1] - rows[0] == len(rows) - 1
            for at, name in enumerate(names):
                where = slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows
                values[part, :, at] = self._values(name, where, columns)
        values[:, chosen < 0] = np.nan
        return values

    def parts(self, start: int, stop: int, sensors: int | None = None) -> Iterator[slice]:
        """The network's positions in this span, as runs that are small enough to hold at once."""
        size = max(1, PART_CELLS // max(1, len(self.sensors) if sensors is None else sensors))
        stop = min(stop, self.steps)
        return (slice(at, min(at + size, stop)) for at in range(max(start, 0), stop, size))

    @cached_property
    def last_reading(self) -> int:
        """The position of the newest target reading. Known-ahead rows may reach past it."""
        for stop in range(self.steps, 0, -SCAN_STEPS):
            if len(observed := self.observed_steps(stop - SCAN_STEPS, stop)):
                return int(observed[-1])
        raise StgnnError("The network has no readings of its target.")

    def observed_steps(self, start: int, stop: int) -> np.ndarray:
        """The positions from `start` to `stop` that have any target reading."""
        targets = self.variables("target")

        def any_reading(part: slice, columns: slice) -> np.ndarray:
            found = [np.isfinite(self._values(name, part, columns)).any(axis=1) for name in targets]
            return np.logical_or.reduce(found)

        observed = np.zeros(self.steps, bool)
        # At nearly every step, a few sensors settle it.
        probed = slice(None, None, max(1, len(self.sensors) // PROBED_SENSORS))
        for part in self.parts(start, stop, 2 * PROBED_SENSORS):
            observed[part] = any_reading(part, probed)
        for part in self.parts(start, stop):
            if not observed[part].all():
                observed[part] = any_reading(part, slice(None))
        return np.flatnonzero(observed)

    def until(self, time: Time) -> "SensorNetwork":
        """The network without any row after `time`."""
        return self.before(int(self.grid.floor([self.grid.parse(time)])[0]) + 1)

    def before(self, position: int) -> "SensorNetwork":
        return replace(self, dataset=self.dataset.isel(time=slice(max(0, position))))

    @property
    def builder(self) -> Builder:
        """The recipe's builder, with `auto` settled."""
        if self.recipe.builder != "auto":
            return self.recipe.builder
        if self.edges is not None:
            return "edges"
        return "nearest" if builders.coordinate_columns(self.sensors) else "correlation"

    def edge_list(self, stop: int | None = None) -> pd.DataFrame:
        """Follow the recipe. Correlations use only the readings before position `stop`."""
        stop = self.steps if stop is None else stop
        match self.builder:
            case "edges":
                if self.edges is None:
                    raise StgnnError("--graph edges needs an edge list. Give one with --edges.")
                return self.edges
            case "correlation" if self.recipe.rebuild_every:
                return self.rebuilt_edges(self.recipe, self.sensors.index, 0, stop)
            case "correlation":
                steps = min(CORRELATION_STEPS, CORRELATION_CELLS // len(self.sensors))
                rows = self._first_target(max(0, stop - steps), stop)
                links = builders.correlated(rows, self.recipe.neighbours)
            case "nearest":
                links = builders.nearest(self._places(), self.recipe.neighbours)
            case "gaussian":
                links = builders.gaussian(self._places())
            case "radius":
                links = builders.within(self._places(), self.recipe.radius or 0.0)
            case _:
                links = builders.NO_LINKS
        return links.named(self.sensors.index)

    def rebuilt_edges(
        self, recipe: GraphRecipe, sensors: pd.Index, start: int, stop: int
    ) -> pd.DataFrame:
        """Trailing correlation graphs among `sensors`, for positions `start` to `stop`."""
        every = recipe.rebuild_every or 1
        columns = self.sensors.index.get_indexer(sensors)
        sensors, columns = sensors[columns >= 0], columns[columns >= 0]
        parts = []
        for rebuild in range(start - (start - self.grid.epoch) % every, stop, every):
            rows = self._first_target(rebuild + 1 - recipe.trailing_steps, rebuild + 1, columns)
            edges = builders.correlated(rows, recipe.neighbours).named(sensors)
            valid_from, valid_to = self.grid.times([rebuild, rebuild + every])
            parts.append(edges.assign(valid_from=valid_from, valid_to=valid_to))
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def timeline(self) -> GraphTimeline:
        """The graph through time. Training builds its own correlations, on its own period."""
        return GraphTimeline(self.edge_list(), self.sensors)

    def graph(self, at: Time | None = None) -> "DGLGraph":
        """The DGL graph in force at a time, by default that of the newest reading."""
        time = self.grid.time(self.last_reading) if at is None else self.grid.parse(at)
        return self.timeline.snapshot(int(self.timeline.in_force([time])[0]))

    def _values(
        self, name: str, rows: slice | np.ndarray, columns: slice | np.ndarray
    ) -> np.ndarray:
        """(time, sensor), with one column for a variable of the whole network."""
        variable = self.dataset.variables[name]
        return (
            variable[rows].values[:, None] if variable.ndim == 1 else variable[rows, columns].values
        )

    def _first_target(self, start: int, stop: int, sensors: ArrayLike | None = None) -> np.ndarray:
        return self.readings(self.variables("target")[:1], start, stop, sensors)[..., 0]

    def _places(self) -> builders.Places:
        if not (columns := builders.coordinate_columns(self.sensors)):
            raise StgnnError(
                f"--graph {self.builder} needs coordinates. Give --sensors, a table with "
                "latitude and longitude, or x and y."
            )
        coordinates = self.sensors[columns].to_numpy(np.float64)
        return builders.Places(coordinates, geographic=columns[0] == "latitude")
