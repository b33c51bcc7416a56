"""The files of a stored network: blocks of readings, and tables. Each has a checksum."""

import mmap
import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib import format as npy
from xarray.backends import BackendArray
from xarray.core import indexing

from stgnn.errors import StgnnError
from stgnn.folders import MANIFEST, fresh_name

MOST_RESIDENT_BYTES = 2**27


class FileGoneError(StgnnError):
    """A file that the manifest named when it was read is no longer there."""


class Files:
    """Reads and adds the immutable files of one folder."""

    def __init__(self, folder: Path, checksums: dict[str, int]) -> None:
        self.folder = folder.absolute()
        self.checksums = dict(checksums)
        self._pinned: dict[str, np.ndarray] = {}
        self._large = False
        self._verified: set[str] = set()

    def pin(self, names: Iterable[str]) -> None:
        """Map blocks into memory, where they outlive their deletion by a writer."""
        self._pinned = {name: self._map(name) for name in names}
        self._large = sum(block.nbytes for block in self._pinned.values()) > MOST_RESIDENT_BYTES

    def block(self, name: str) -> np.ndarray:
        values = self._pinned[name] if name in self._pinned else self._map(name)
        if name not in self._verified:
            self._verify(name, np.ascontiguousarray(values).data)
        return np.asarray(values)

    def release(self, name: str) -> None:
        """Give back a pinned block's pages, which would count as the process's memory."""
        mapping = self._pinned[name].base if self._large and name in self._pinned else None
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)

    def table(self, name: str) -> pd.DataFrame:
        try:
            content = (self.folder / name).read_bytes()
        except FileNotFoundError:
            raise self._gone(name) from None
        self._verify(name, content)
        # `pd.read_parquet` would import all of Arrow's datasets.
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).to_pandas()

    def add_block(self, values: np.ndarray) -> str:
        values = np.ascontiguousarray(values, dtype="<f8")
        name = self._reserve("block", ".npy", values.data)
        # `np.save` does not say why a write failed.
        with (self.folder / name).open("wb") as file:
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(values))
            file.write(values.data)
        return name

    def add_table(self, stem: str, table: pd.DataFrame) -> str:
        content = table.to_parquet(index=False)
        name = self._reserve(stem, ".parquet", content)
        (self.folder / name).write_bytes(content)
        return name

    def _reserve(self, stem: str, suffix: str, content: bytes | memoryview) -> str:
        name = fresh_name(stem, suffix)
        self.checksums[name] = zlib.crc32(content)
        return name

    def _map(self, name: str) -> np.ndarray:
        try:
            return np.load(self.folder / name, mmap_mode="r", allow_pickle=False)
        except FileNotFoundError:
            raise self._gone(name) from None
        except (ValueError, EOFError):
            raise damaged(self.folder / name, "it is cut short, or is no array") from None

    def _verify(self, name: str, content: bytes | memoryview) -> None:
        if zlib.crc32(content) != self.checksums.get(name):
            raise damaged(self.folder / name, "its checksum is wrong")
        self._verified.add(name)

    def _gone(self, name: str) -> StgnnError:
        manifest = self.folder / MANIFEST
        if manifest.is_file() and name in manifest.read_text(encoding="utf-8"):
            return damaged(self.folder, f"{name} is missing")
        return FileGoneError(
            f"Another command changed {self.folder} while this one was reading it. Try again."
        )


def damaged(path: Path, cause: str) -> StgnnError:
    return StgnnError(
        f"{path} is damaged: {cause}. Restore the network from a copy, or ingest it again."
    )


def block_spans(start: int, stop: int, block_steps: int) -> Iterator[tuple[int, slice, slice]]:
    """For each block in this span: its number, its rows there, and the span's rows in it."""
    for number in range(start // block_steps, (stop - 1) // block_steps + 1):
        base = number * block_steps
        first, last = max(start, base), min(stop, base + block_steps)
        yield number, slice(first - base, last - base), slice(first - start, last - start)


class BlockArray(BackendArray):
    """One variable, which reads only the blocks that are asked for.

    Its rows are the positions in `span`. `columns` has each sensor's column in the blocks, or is
    None for a variable of the whole network.
    """

    def __init__(
        self,
        files: Files,
        blocks: dict[int, str],
        block_steps: int,
        span: range,
        columns: np.ndarray | None,
    ) -> None:
        self.files, self.blocks, self.block_steps = files, blocks, block_steps
        self.start = span.start
        self.columns = np.zeros(1, np.int64) if columns is None else columns
        self.shape = (len(span),) if columns is None else (len(span), len(columns))
        self.dtype = np.dtype(np.float64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        """Each part of the key is a position, a rising array of them, or a rising slice."""
        rows = np.arange(*key[0].indices(self.shape[0])) if isinstance(key[0], slice) else key[0]
        columns = self.columns[key[1] if key[1:] else 0]
        shape = np.shape(rows) + np.shape(columns)
        if not np.size(rows):
            return np.empty(shape)
        return self._rows(self.start + np.atleast_1d(rows), np.atleast_1d(columns)).reshape(shape)

    def _rows(self, positions: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values = np.empty((len(positions), len(columns)))
        in_order = np.array_equal(columns, np.arange(len(columns)))
        numbers, inside = np.divmod(positions, self.block_steps)
        firsts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 1)).tolist()
        for first, stop in pairwise([*firsts, len(positions)]):
            if (name := self.blocks.get(int(numbers[first]))) is None:
                values[first:stop] = np.nan
                continue
            # A block lacks the steps and the sensors that came after it was written.
            block, rows = self.files.block(name), inside[first:stop]
            rows = rows[rows < len(block)]
            filled, values[first + len(rows) : stop] = values[first : first + len(rows)], np.nan
            if in_order and len(columns) == block.shape[1]:
                block.take(rows, axis=0, out=filled, mode="clip")
            else:
                is_run = len(rows) and (np.diff(rows) == 1).all()
                stored = block[rows[0] : rows[-1] + 1] if is_run else block[rows]
                stored.take(columns, axis=1, out=filled, mode="clip")
                filled[:, columns >= block.shape[1]] = np.nan
            self.files.release(name)
        return values
