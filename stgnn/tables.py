"""Write a long table in parts, as CSV, Parquet or NetCDF: whole, or not at all."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stgnn.errors import StgnnError
from stgnn.folders import atomic_file, kind_of

Write = Callable[[pd.DataFrame], None]
SAMPLE_ROWS = 10_000
PROBE_BYTES = 2**20


@contextmanager
def table_writer(path: Path | str) -> Iterator[Write]:
    """Give a function that adds rows to the file. Every part has the same columns."""
    path = Path(path)
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise StgnnError(f"Cannot write {path}: end its name with one of {', '.join(_WRITERS)}.")
    with atomic_file(path) as draft, writer(draft) as write:
        yield write


def check_not_an_input(out: str | PathLike[str] | None, inputs: Iterable[Path]) -> None:
    """An input may be a folder of files, all of which are read."""
    if not out or not (target := Path(out).resolve()).exists():
        return
    for path in filter(Path.exists, inputs):
        if path.samefile(target) or (target.is_relative_to(path.resolve()) and not kind_of(path)):
            raise StgnnError(f"{out} is one of the inputs, and would be lost. Change --out.")


@contextmanager
def _csv(path: Path) -> Iterator[Write]:
    with path.open("wb") as file:

        def write(frame: pd.DataFrame) -> None:
            if not file.tell():
                header = io.StringIO()
                csv.writer(header, lineterminator="\n").writerow(frame.columns)
                file.write(header.getvalue().encode())
            table = pa.table({name: _printable(column) for name, column in frame.items()})
            # Arrow quotes all text or none, and nearly every table needs none.
            quoting = "needed" if any(map(_needs_quotes, table.columns)) else "none"
            options = pa.csv.WriteOptions(include_header=False, quoting_style=quoting)
            pa.csv.write_csv(table, file, options)

        yield write


def _printable(column: pd.Series) -> pa.Array:
    if column.dtype.kind != "M":
        return _arrow(column)
    codes, times = pd.factorize(column)
    labels = pa.array([time.isoformat(sep=" ") for time in times], pa.string())
    return labels.take(pa.array(codes, mask=codes < 0))


def _needs_quotes(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) and bool(
        pc.any(pc.match_substring_regex(column.unique(), '[,"\r\n]')).as_py()
    )


def _arrow(column: pd.Series) -> pa.Array:
    """Text of any kind becomes plain strings, so that all parts have one schema."""
    values = pa.array(column, from_pandas=True)
    return values.cast(pa.string()) if column.dtype.kind == "O" else values


@contextmanager
def parquet_writer(path: Path) -> Iterator[Write]:
    import pyarrow.parquet as pq

    file: pq.ParquetWriter | None = None

    def write(frame: pd.DataFrame) -> None:
        nonlocal file
        table = pa.table({name: _arrow(column) for name, column in frame.items()})
        file = file or pq.ParquetWriter(
            path, table.schema, use_dictionary=_repetitive(table), write_page_checksum=True
        )
        file.write_table(table.cast(file.schema))

    try:
        yield write
    finally:
        (file or pq.ParquetWriter(path, pa.schema([]))).close()


def _repetitive(table: pa.Table) -> list[str]:
    """The columns that a dictionary suits. Trying one on forecasts doubles the time to write."""
    sample = table.slice(0, SAMPLE_ROWS)
    return [
        name
        for name, column in zip(sample.column_names, sample.columns, strict=True)
        if not pa.types.is_floating(column.type) or 2 * len(column.unique()) <= len(column)
    ]


@contextmanager
def _netcdf(path: Path) -> Iterator[Write]:
    import netCDF4

    with _netcdf_failures(path), netCDF4.Dataset(path, "w") as file:
        rows = file.createDimension("row", None)

        def write(frame: pd.DataFrame) -> None:
            start = len(rows)
            for title, column in frame.items():
                values, attributes = _netcdf_values(column)
                # NetCDF restricts names, so the real one travels as an attribute.
                name = "".join(c if c.isalnum() or c in "._" else "_" for c in str(title))
                if not start and name not in file.variables:
                    kind = str if values.dtype == object else values.dtype
                    variable = file.createVariable(name, kind, ("row",), chunksizes=(8192,))
                    variable.setncatts(attributes | {"column_name": str(title)})
                if file[name].column_name != str(title):
                    raise StgnnError(
                        f'"{title}" and "{file[name].column_name}" would have one name in NetCDF. '
                        "Write CSV or Parquet."
                    )
                if len(values):
                    file[name][start : start + len(values)] = values

        yield write


@contextmanager
def _netcdf_failures(path: Path) -> Iterator[None]:
    """The library hides why it could not write, so a write of our own asks the system."""
    try:
        yield
    except (RuntimeError, PermissionError):
        with path.open("ab") as file:
            file.write(bytes(PROBE_BYTES))
        raise


def _netcdf_values(column: pd.Series) -> tuple[np.ndarray, dict[str, str]]:
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column).as_unit("us")
        zone = {"timezone": str(times.tz)} if times.tz else {}
        return times.asi8, {"units": "microseconds since 1970-01-01", **zone}
    if column.dtype.kind == "O":
        return column.astype("str").to_numpy(object, na_value=""), {}
    return column.to_numpy(np.int8 if column.dtype.kind == "b" else None), {}


_WRITERS = {".csv": _csv, ".parquet": parquet_writer, ".nc": _netcdf}
