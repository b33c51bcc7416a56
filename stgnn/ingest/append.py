"""Add readings to a stored network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from stgnn.errors import StgnnError
from stgnn.graphs.recipe import GraphRecipe
from stgnn.ingest.assembly import split_options
from stgnn.ingest.companions import Companions
from stgnn.ingest.context import Context
from stgnn.ingest.edges import merge_edges
from stgnn.ingest.formats import Input, Inputs
from stgnn.ingest.limits import check_size
from stgnn.ingest.read import Options
from stgnn.ingest.readings import Readings, read_readings
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source
from stgnn.network.dataset import make_dataset, notes_of
from stgnn.network.network import Role, SensorNetwork
from stgnn.network.store import NETWORK_FORMAT, amend, open_network

_ROLES: tuple[Role, ...] = ("target", "past", "known")
_FIXED = ("step", "timezone", "aggregate")


@dataclass
class Changes:
    """What an append did. The counts are of values."""

    added: int = 0
    corrected: int = 0
    unchanged: int = 0
    new_sensors: list[str] = field(default_factory=list)
    new_steps: int = 0
    end: str = ""
    notes: list[str] = field(default_factory=list)


def append(
    folder: Path | str,
    readings: Inputs,
    *,
    sensors: Input | None = None,
    edges: Input | None = None,
    **options: Unpack[Options],
) -> Changes:
    """Read more files with the remembered settings, and lay them over the stored readings.

    The newer value wins, and a blank erases nothing. `options` change the remembered ones.
    """
    folder = Path(folder)
    NETWORK_FORMAT.read(folder)
    reading_options, graph_options = split_options(options)
    with NETWORK_FORMAT.writing(folder):
        stored = open_network(folder)
        context = Context(_source(stored, reading_options), stored)
        companions = Companions(sensors, edges, context)
        new = read_readings(readings, companions, context)
        # The new readings may have shown which clock the grid follows.
        stored = replace(stored, grid=replace(new.grid, origin=stored.grid.origin))
        ids = stored.sensors.index.union(new.ids)
        table, spare = companions.sensor_tables(ids, new.places)
        changes = Changes(notes=list(dict.fromkeys(context.notes)))
        _compare(stored, new, changes)
        # The report keeps describing the files that made the network.
        context.source.files, notes = Source.of(stored.source).files, notes_of(stored)
        patch = SensorNetwork(
            make_dataset(new.grid, new.variables, table.loc[new.ids], notes, new.held | spare),
            new.grid,
            merge_edges(stored.edges, companions.edge_list(ids, new.column_orders)),
            _recipe(stored.recipe, graph_options),
            context.source.as_json(),
        )
        if graph_options and patch.builder != "correlation":
            # A recipe that lacks its coordinates or edges is to fail now, and not in training.
            patch.edge_list()
        amend(folder, patch, table)
    return changes


def _recipe(before: GraphRecipe, options: Mapping[str, Any]) -> GraphRecipe:
    """Another builder leaves behind the options that were the old one's alone."""
    if options.get("builder", before.builder) != before.builder:
        before = GraphRecipe(neighbours=before.neighbours)
    return before.changed(**options)


def _source(stored: SensorNetwork, options: Mapping[str, Any]) -> Source:
    """The remembered settings with the user's changes, which cannot alter what is stored."""
    source, grid = Source.of(stored.source), stored.grid
    roles = {role: stored.variables(role) for role in _ROLES}
    before = source.settings.changed(step=grid.step, timezone=grid.timezone, **roles)
    given = ReadSettings.checked(options)
    for name in _FIXED:
        if name in options and getattr(given, name) != getattr(before, name):
            raise StgnnError(
                f"The network has --{name} {getattr(before, name) or 'unset'}, and --append cannot "
                "change that. Leave the option out, or ingest all files again."
            )
    lists = {
        name: (*getattr(before, name), *getattr(given, name))
        for name in (*_ROLES, "missing", "keep", "ignore")
    }
    source.settings = before.changed(
        **{**options, **lists, **{n: getattr(before, n) for n in _FIXED}}
    )
    source.needs_offsets &= "timezone" not in options
    source.origin = grid.origin.to_pydatetime()
    source.keep_clock(grid)
    source.reading_step = source.reading_step if stored.source else grid.step
    source.shared = [
        str(name) for name, values in stored.dataset.data_vars.items() if values.ndim == 1
    ]
    return source


def _compare(stored: SensorNetwork, new: Readings, changes: Changes) -> None:
    """Count the changes, and blank the new values that are not to replace a stored one."""
    start = int(stored.grid.floor([new.grid.origin])[0])
    stop = start + new.steps
    changes.new_sensors = list(new.ids.difference(stored.sensors.index))
    changes.new_steps = max(0, -start) + max(0, stop - stored.steps)
    changes.end = stored.grid.label(max(stop, stored.steps) - 1)
    check_size("The network", stored.steps + changes.new_steps, 0, 0)
    for name, variable in new.variables.items():
        values = variable.data
        old = _stored_values(stored, name, start, new).reshape(values.shape)
        if name in new.incomplete:
            partial = new.incomplete[name].reshape(values.shape) & (np.abs(values - old) > 0)
            if partial.any():
                values[partial] = np.nan
                changes.notes.append(
                    f'Kept {partial.sum():,} stored steps of "{name}" that these files cover only '
                    "in part. To correct a step, give all of its readings."
                )
        given, present = np.isfinite(values), np.isfinite(old)
        changes.added += int((given & ~present).sum())
        changes.corrected += int((given & present & (values != old)).sum())
        changes.unchanged += int((values == old).sum())


def _stored_values(stored: SensorNetwork, name: str, start: int, new: Readings) -> np.ndarray:
    """What the store has in the place of each new value, as (time, sensor)."""
    per_sensor = new.variables[name].ndim == 2
    columns = stored.sensors.index.get_indexer(new.ids) if per_sensor else np.zeros(1, int)
    if name not in stored.dataset:
        return np.full((new.steps, len(columns)), np.nan)
    if (stored.dataset[name].ndim == 2) != per_sensor:
        raise StgnnError(f'The network has "{name}" for each sensor, and these files name none.')
    return stored.readings([name], start, start + new.steps, columns)[..., 0]
