"""Tables whose columns have types: DataFrames and Parquet."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.formats.faults import reading
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, Table, as_text, sample_size

BATCH_CELLS = 2**20


def open_parquet(path: Path, settings: ReadSettings) -> list[Table]:
    import pyarrow.parquet as pq

    names = pq.read_schema(path).names

    def parts() -> Iterator[list[pa.Array]]:
        with pq.ParquetFile(path) as file:
            for part in file.iter_batches(_batch_rows(len(names)), use_threads=False):
                yield part.columns

    columns = ["" if name.startswith("__index_level_") else name for name in names]
    table = _table(str(path), columns, parts, "Parquet")
    table.fields = dict(part.split("=", 1) for part in path.parent.parts if "=" in part)
    return [table]


def from_frame(frame: pd.DataFrame, name: str, format: str = "pandas") -> Table:
    if frame.columns.nlevels > 1:
        raise StgnnError(
            f"{name} has several levels of columns. Move one to the rows with stack()."
        )
    index = frame.index
    counts_rows = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    levels = [] if counts_rows else [index.get_level_values(at) for at in range(index.nlevels)]
    columns = [level.name for level in levels] + list(frame.columns)
    arrays = [_arrow(values) for values in [*levels, *(column for _, column in frame.items())]]

    def parts() -> Iterator[list[pa.Array]]:
        for start in range(0, len(frame), rows := _batch_rows(len(arrays))):
            yield [values.slice(start, rows) for values in arrays]

    labels = ["" if label is None else str(label) for label in columns]
    unlabelled = isinstance(frame.columns, pd.RangeIndex) and counts_rows
    return _table(name, [""] * len(labels) if unlabelled else labels, parts, format)


def _arrow(values: pd.Series | pd.Index) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    # Arrow would give mixed offsets one zone, and refuses other mixtures.
    if values.dtype == object or values.dtype.kind == "c":
        values = values.astype("str")
    array = pa.array(values, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _batch_rows(width: int) -> int:
    return max(64, BATCH_CELLS // max(width, 4))


def _table(
    name: str, columns: list[str], parts: Callable[[], Iterable[list[pa.Array]]], format: str
) -> Table:
    def batches() -> Iterator[Batch]:
        row = 1
        with reading(name):
            for part in parts():
                plain = [
                    c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in part
                ]
                yield Batch(pd.RangeIndex(row, row := row + len(part[0])), plain)

    if not columns or (first := next(batches(), None)) is None:
        raise StgnnError(f"{name} has no rows.")
    sample = [as_text(cells[: sample_size(len(columns))]).to_pylist() for cells in first.columns]
    return Table(name, [words.tidy(label) for label in columns], batches, sample, format)
