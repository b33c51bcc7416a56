"""A network on disk: immutable blocks of time, under one manifest. docs/store.md has the format."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel, NaiveDatetime, PositiveInt, ValidationError
from xarray.core.indexing import LazilyIndexedArray

from stgnn.errors import StgnnError
from stgnn.folders import MANIFEST, FolderFormat
from stgnn.graphs.recipe import GraphRecipe
from stgnn.network.blocks import BlockArray, FileGoneError, Files, block_spans, damaged
from stgnn.network.dataset import held_tables, make_dataset, notes_of
from stgnn.network.grid import DAY, TimeGrid
from stgnn.network.network import Role, SensorNetwork

NETWORK_FORMAT = FolderFormat("network", 2)
BLOCK_CELLS = 2**20
MOST_BLOCK_STEPS = 8192
PINNED_BLOCKS = 64
OPEN_ATTEMPTS = 20


class StoredVariable(BaseModel):
    role: Role
    per_sensor: bool
    units: str | None = None
    blocks: dict[int, str] = {}


class Manifest(BaseModel):
    """Positions count from `origin`, which never moves. The network spans `start` to `stop`."""

    origin: NaiveDatetime
    step: str
    timezone: str | None
    clock_phase: timedelta | None = None
    in_utc: bool = False
    start: int
    stop: int
    block_steps: PositiveInt
    variables: dict[str, StoredVariable]
    tables: dict[str, str]
    checksums: dict[str, int]
    recipe: GraphRecipe
    source: dict[str, Any]
    notes: list[str]

    @property
    def grid(self) -> TimeGrid:
        origin = pd.Timestamp(self.origin)
        return TimeGrid(origin, self.step, self.timezone, self.clock_phase, self.in_utc)

    @property
    def blocks(self) -> list[str]:
        """The files of all blocks, oldest first."""
        numbered = (item for stored in self.variables.values() for item in stored.blocks.items())
        return [name for _, name in sorted(numbered)]


def open_network(folder: Path | str) -> SensorNetwork:
    """Open a stored network. Its readings stay on disk until they are asked for."""
    for _ in range(OPEN_ATTEMPTS - 1):
        # A writer can commit between our reading of the manifest and of its files.
        with suppress(FileGoneError):
            return _open(Path(folder))
    return _open(Path(folder))


def save(network: SensorNetwork, folder: Path | str, *, keep_history: bool = False) -> None:
    """Store a network, in place of any that the folder holds.

    `keep_history` refuses readings that look meant to be appended to those that are there.
    """
    folder, grid = Path(folder), network.grid
    empty = Manifest(
        origin=grid.origin.to_pydatetime(),
        step=grid.step,
        timezone=grid.timezone,
        start=0,
        stop=0,
        block_steps=min(MOST_BLOCK_STEPS, max(1, BLOCK_CELLS // len(network.sensors))),
        variables={},
        tables={},
        checksums={},
        recipe=network.recipe,
        source={},
        notes=[],
    )
    with NETWORK_FORMAT.writing(folder):
        if keep_history and (lost := _history_lost(network, folder)):
            raise StgnnError(
                f"{folder} holds earlier readings of these sensors, from {lost}, which would be "
                "lost. Add the new ones with --append, or start again from them with --replace."
            )
        _write(folder, empty, network, network.sensors)


def amend(folder: Path, patch: SensorNetwork, sensors: pd.DataFrame) -> None:
    """Lay a patch's readings over those stored. Call it inside `NETWORK_FORMAT.writing`.

    The patch is on the same grid, and its blanks erase nothing. Its edges, recipe, source and
    notes replace the stored ones, as does `sensors`, which lists the old sensors and the new.
    """
    _write(folder, _read_manifest(folder), patch, sensors)


def _history_lost(new: SensorNetwork, folder: Path) -> str | None:
    """The first stored time, if `new` is of the same sensors, and both starts and ends later."""
    try:
        old = open_network(folder)
        before, after = (it.grid.times([0, it.last_reading]) for it in (old, new))
    except StgnnError:
        return None  # There is no network, or a damaged one that is being made again.
    # The same files move a little when they are read at another step or in another zone.
    slack = int(old.grid.timezone != new.grid.timezone) * DAY
    slack += int(old.grid.step != new.grid.step) * max(old.grid.duration, new.grid.duration)
    same_sensors = new.sensors.index.isin(old.sensors.index).mean() > 0.5
    return old.grid.label(0) if same_sensors and (after > before + slack).all() else None


def _read_manifest(folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate(NETWORK_FORMAT.read(folder))
        manifest.grid.label(manifest.stop)
        if (
            manifest.stop < manifest.start
            or not manifest.variables
            or not manifest.tables["sensors"]
        ):
            raise ValueError("it describes no readings")
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise damaged(folder / MANIFEST, f"{place}: {fault['msg']}") from None
    except (ValueError, LookupError, ArithmeticError) as error:
        raise damaged(folder / MANIFEST, str(error)) from None
    return manifest


def _open(folder: Path) -> SensorNetwork:
    manifest = _read_manifest(folder)
    files = Files(folder, manifest.checksums)
    # Appends replace the newest blocks. Pinning all would cost an open file for each.
    files.pin(manifest.blocks[-PINNED_BLOCKS:])
    tables = {name: files.table(file) for name, file in manifest.tables.items()}
    sensors = tables.pop("sensors").set_index("sensor_id")
    columns = sensors.index.argsort()
    span = range(manifest.start, manifest.stop)
    variables = {}
    for name, stored in manifest.variables.items():
        own_columns = columns if stored.per_sensor else None
        values = BlockArray(files, stored.blocks, manifest.block_steps, span, own_columns)
        variables[name] = xr.Variable(
            ("time", "sensor")[: values.ndim],
            LazilyIndexedArray(values),
            stored.model_dump(include={"role", "units"}, exclude_none=True),
        )
    grid = manifest.grid.starting_at(span.start)
    edges = tables.pop("edges", None)
    dataset = make_dataset(grid, variables, sensors.iloc[columns], manifest.notes, tables)
    return SensorNetwork(dataset, grid, edges, manifest.recipe, manifest.source)


def _write(folder: Path, manifest: Manifest, patch: SensorNetwork, sensors: pd.DataFrame) -> None:
    files = Files(folder, manifest.checksums)
    manifest.clock_phase, manifest.in_utc = patch.grid.clock_phase, patch.grid.in_utc
    order = _write_tables(files, manifest, patch, sensors)
    start = int(manifest.grid.floor([patch.grid.origin])[0])
    columns = order.get_indexer(patch.sensors.index)
    for name in patch.dataset.data_vars:
        _write_variable(files, manifest, str(name), patch.dataset.variables[name], start, columns)
    manifest.start = min(manifest.start, start)
    manifest.stop = max(manifest.stop, start + patch.steps)
    manifest.recipe, manifest.source, manifest.notes = patch.recipe, patch.source, notes_of(patch)
    names = [*manifest.tables.values(), *manifest.blocks]
    manifest.checksums = {name: files.checksums[name] for name in names}
    # Version 2 only adds the clock, without which an older stgnn would misplace the readings.
    has_clock = manifest.clock_phase is not None or manifest.in_utc
    needed = replace(NETWORK_FORMAT, version=2 if has_clock else 1)
    needed.commit(folder, manifest.model_dump(mode="json"), names)


def _write_tables(
    files: Files, manifest: Manifest, patch: SensorNetwork, sensors: pd.DataFrame
) -> pd.Index:
    """Returns the ids in the order of the blocks' columns, where new sensors come last."""
    before = {name: files.table(file) for name, file in manifest.tables.items()}
    order = pd.Index(before["sensors"]["sensor_id"]) if before else sensors.index
    order = order.append(sensors.index.difference(order))
    tables = held_tables(patch)
    tables["sensors"] = sensors.loc[order].reset_index(names="sensor_id")
    if patch.edges is not None:
        tables["edges"] = patch.edges
    manifest.tables = {
        name: manifest.tables[name]
        if table.equals(before.get(name))
        else files.add_table(name, table)
        for name, table in tables.items()
    }
    return order


def _write_variable(
    files: Files, manifest: Manifest, name: str, new: xr.Variable, start: int, columns: np.ndarray
) -> None:
    fresh = StoredVariable(
        role=new.attrs["role"], per_sensor=new.ndim == 2, units=new.attrs.get("units")
    )
    stored = manifest.variables.setdefault(name, fresh)
    columns = columns if stored.per_sensor else np.zeros(1, np.int64)
    for number, inside, outside in block_spans(start, start + len(new), manifest.block_steps):
        rows = new[outside].values.reshape(-1, len(columns))
        if np.isnan(rows).all():
            continue
        old = files.block(stored.blocks[number]) if number in stored.blocks else np.zeros((0, 0))
        block = np.full(np.maximum(old.shape, (inside.stop, columns.max() + 1)), np.nan)
        block[: old.shape[0], : old.shape[1]] = old
        if old.size:
            rows = np.where(np.isnan(rows), block[inside, columns], rows)
        block[inside, columns] = rows
        if not np.array_equal(block, old, equal_nan=True):
            stored.blocks[number] = files.add_block(block)
