"""Station series in NetCDF, Zarr and xarray, after the CF conventions."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.formats.frames import from_frame
from stgnn.ingest.limits import check_size
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Table

_ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray", ".zmetadata")


@dataclass(eq=False)
class Cube:
    """Arrays on (time, sensor), or on (time,) for the whole network. Labels may be lacking."""

    name: str
    format: str
    variables: dict[str, np.ndarray]
    times: pd.DatetimeIndex | None = None
    ids: list[str] | None = None
    sensors: pd.DataFrame = field(default_factory=pd.DataFrame)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    """The role and the units of the variables that state them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return max((values.shape for values in self.variables.values()), key=len)

    def place(self, line: int) -> str:
        return f"{self.name}, time {line}"


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in _ZARR_METADATA)


def open_netcdf(path: Path, settings: ReadSettings) -> list[Table | Cube]:
    with xr.open_dataset(path, engine="netcdf4", decode_timedelta=False) as dataset:
        return [from_dataset(dataset, str(path), "NetCDF", settings)]


def open_zarr(path: Path, settings: ReadSettings) -> list[Table | Cube]:
    for file in (file for name in _ZARR_METADATA for file in path.rglob(name)):
        json.loads(file.read_bytes(), object_hook=lambda entry: _refuse_pickle(path, entry))
    with xr.open_dataset(
        path, engine="zarr", consolidated=False, decode_timedelta=False
    ) as dataset:
        return [from_dataset(dataset, str(path), "Zarr", settings)]


def _refuse_pickle(path: Path, entry: dict[str, object]) -> None:
    if any(str(entry.get(key)).lower().endswith("pickle") for key in ("id", "name")):
        raise StgnnError(
            f"{path} uses Zarr's pickle codec, and reading that can run code. Save it without."
        )


def from_dataset(
    dataset: xr.Dataset, name: str, format: str, settings: ReadSettings
) -> Table | Cube:
    time = _time_name(dataset, name)
    if dataset[time].ndim != 1:
        raise StgnnError(f'"{time}" of {name} must have one dimension. Save it as a long table.')
    along = dataset[time].dims[0]
    series = _series(dataset, along, settings)
    across = {d for values in series.values() for d in values.dims if d != along}
    across = {d for d in across if dataset.sizes[d] > 1} or across
    if len(across) > 1:
        raise StgnnError(
            f"{name} has readings along {some(sorted(map(str, across)))} besides time, and a "
            "station series has one such dimension. Select or stack the others with xarray."
        )
    if not across:
        return _rows(dataset, along, time, name, format)
    (sensor,) = across
    if not dataset.sizes[sensor]:
        raise StgnnError(f'{name} has no sensors: its dimension "{sensor}" is empty.')
    check_size(name, dataset.sizes[along], dataset.sizes[sensor], len(series))
    table = _frame(dataset, sensor)
    id_column = _id_name(dataset, table, sensor)
    ids = None if id_column is None else [words.tidy(str(id)) for id in table.pop(id_column)]
    times = _times(dataset[time], name)
    cube = Cube(name, format, {}, times, ids, table)
    for label, values in series.items():
        values = values.squeeze([d for d in values.dims if d not in (along, sensor)])
        cube.variables[label] = values.transpose(along, ...).to_numpy()
        cube.attributes[label] = {
            k: str(v) for k, v in values.attrs.items() if k in ("role", "units")
        }
    return cube


def _series(dataset: xr.Dataset, along: object, settings: ReadSettings) -> dict[str, xr.DataArray]:
    """The variables of readings. Those that the user did not ask for are never loaded."""
    aids = {
        label
        for values in dataset.variables.values()
        for attribute in ("bounds", "ancillary_variables")
        for label in str(values.attrs.get(attribute, "")).split()
    }
    series = {
        str(label): values
        for label, values in dataset.data_vars.items()
        if along in values.dims and values.dtype.kind in "fiub"
    }
    labels = list(series)
    named = {labels[at] for name in settings.named if (at := words.find(name, labels)) is not None}
    if settings.target and len(named) == len(settings.named):
        return {
            label: series[label]
            for label in labels
            if label.removesuffix(words.IMPUTED) in named
            or label in named
            or "role" in series[label].attrs
        }
    return {label: series[label] for label in labels if label in named or label not in aids}


def _time_name(dataset: xr.Dataset, name: str) -> str:
    labels = [str(label) for label, values in dataset.variables.items() if values.ndim]
    dated = [at for at, label in enumerate(labels) if dataset[label].dtype.kind == "M"]
    found = words.first_named(words.TIME, labels, dated or range(len(labels)))
    if found is None and len(dated) != 1:
        raise StgnnError(f'{name} has no time coordinate among {some(labels)}. Name one "time".')
    return labels[dated[0] if found is None else found]


def _times(values: xr.DataArray, name: str) -> pd.DatetimeIndex:
    if values.dtype.kind != "M":
        raise StgnnError(
            f'"{values.name}" of {name} does not hold times of the standard calendar. Give it '
            'units like "hours since 2024-01-01", or convert it with xarray.'
        )
    times = pd.DatetimeIndex(values.variable.to_index())
    if np.dtype(values.encoding.get("dtype", int)).kind == "f":
        times = times.round("ms" if values.encoding["dtype"] == np.float64 else "s")
    zone = values.attrs.get("timezone")
    return times.tz_localize("UTC").tz_convert(zone) if zone and times.tz is None else times


def _frame(dataset: xr.Dataset, dimension: object) -> pd.DataFrame:
    """The variables that lie along one dimension only."""
    columns = {}
    for label, values in dataset.variables.items():
        if values.dims == (dimension,):
            columns[str(label)] = (
                [_decoded(cell) for cell in values.values]
                if values.dtype.kind in "OS"
                else values.values
            )
    return pd.DataFrame(columns, index=range(dataset.sizes[dimension]))


def _decoded(cell: object) -> object:
    return cell.decode() if isinstance(cell, bytes) else cell


def _id_name(dataset: xr.Dataset, table: pd.DataFrame, dimension: object) -> str | None:
    labels = list(table.columns)
    marked = [label for label in labels if dataset[label].attrs.get("cf_role") == "timeseries_id"]
    named = words.first_named(words.SENSOR, labels, range(len(labels)))
    choices = [*marked, *([str(dimension)] if dimension in labels else [])]
    return choices[0] if choices else None if named is None else labels[named]


def _rows(dataset: xr.Dataset, along: object, time: str, name: str, format: str) -> Table:
    """A long table, one station's series, or a ragged array of several."""
    rows = _frame(dataset, along).assign(**{time: _times(dataset[time], name)})
    fields = {}
    for label, values in dataset.variables.items():
        role = "sensor_id" if values.attrs.get("cf_role") == "timeseries_id" else str(label)
        if not values.ndim:
            fields[role] = str(_decoded(values.values[()]))
        elif "sample_dimension" in values.attrs:
            which = np.arange(values.size).repeat(values.values.astype(int))
            rows = _with_stations(dataset, rows, values.dims[0], which)
        elif "instance_dimension" in values.attrs:
            which = rows.pop(label).to_numpy(int)
            rows = _with_stations(dataset, rows, values.attrs["instance_dimension"], which)
    titles = {
        label: values.attrs.get("column_name", label) for label, values in dataset.variables.items()
    }
    table = from_frame(rows.rename(columns=titles), name, format)
    table.fields, table.utc_by_convention = fields, True
    return table


def _with_stations(
    dataset: xr.Dataset, rows: pd.DataFrame, dimension: object, which: np.ndarray
) -> pd.DataFrame:
    stations = _frame(dataset, dimension)
    id_column = _id_name(dataset, stations, dimension)
    places = stations[[label for label in stations if words.coordinate(label)]]
    places = places.assign(sensor_id=stations[id_column] if id_column else stations.index)
    return rows.join(places.iloc[which].reset_index(drop=True))
