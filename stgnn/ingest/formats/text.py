"""CSV and its relatives, in any dialect, streamed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stgnn.errors import StgnnError
from stgnn.ingest.formats.faults import reading
from stgnn.ingest.header import MOST_HEAD_ROWS, Row, is_comment, split_head
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Batch, Table, kind_of_cell

ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".dat")
COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path, _: pa.input_stream(path, compression="zstd"),
}
# A comma or a space also stands inside numbers and times, so those come last.
SEPARATORS = ["\t", ";", "|", ",", " "]
BATCH_CHARACTERS = 2**22
HEAD_CHARACTERS = 2**17
EXPORT_HEADER = "sensor_id,time,"


def open_text(path: Path, settings: ReadSettings) -> list[Table]:
    opener = COMPRESSIONS.get(path.suffix.lower(), open)
    return [_table(path, partial(opener, path, "rb"), settings)]


def open_zip(path: Path, settings: ReadSettings) -> list[Table]:
    def member(name: str) -> IO[bytes]:
        with zipfile.ZipFile(path) as archive:
            return archive.open(name)

    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.lower().endswith(ENDINGS))
    if not (names := [name for name in names if not name.startswith("__MACOSX")]):
        raise StgnnError(f"{path} holds no text file. Unpack it, and name the files.")
    return [_table(path / name, partial(member, name), settings) for name in names]


def _table(path: Path, open_bytes: Callable[[], IO[bytes]], settings: ReadSettings) -> Table:
    encoding = _encoding(path, open_bytes, settings.encoding)

    def open_file() -> IO[str]:
        return io.TextIOWrapper(open_bytes(), "utf-8-sig" if encoding == "utf_8" else encoding)

    with open_file() as file:
        lines = file.readlines(HEAD_CHARACTERS)[:MOST_HEAD_ROWS]
        lines += islice(file, max(0, 12 - len(lines)))
    if "\0" in "".join(lines[:1]):
        raise StgnnError(
            f"{path} is not text, or is UTF-16 without a byte-order mark. Give it the ending of "
            "its format, or add --encoding utf-16-le."
        )
    if lines and lines[0].startswith(EXPORT_HEADER):
        settings = settings.changed(separator=",", header_row=1)
    separator = settings.separator or _separator(lines)
    reader = _rows(lines, separator)
    rows, line_ends = [], [0]
    for row in reader:
        rows.append(row)
        line_ends.append(reader.line_num)
    head = split_head(str(path), rows, settings.header_row)
    body = _Body(str(path), open_file, separator, len(head.columns), line_ends[head.body_start])
    how = f"text ({encoding.replace('_', '-')}, separated by {separator!r})"
    return Table(
        str(path), head.columns, body.batches, head.sample, how, path, head.fields, separator
    )


def _encoding(path: Path, open_bytes: Callable[[], IO[bytes]], given: str | None) -> str:
    with open_bytes() as file:
        blocks = iter(partial(file.read, 2**20), b"")
        if not (sample := next((block for block in blocks if not block.isascii()), b"")):
            return given or "utf_8"
        if len(sample) == 2**20:
            # The block may end inside a character.
            sample = sample.rstrip(bytes(range(128, 256)))
    # Single-byte encodings cannot be told apart on a few names, so only one is on offer.
    offered = ["utf_8", "utf_16", charset_normalizer.utils.iana_name(given or "cp1252", False)]
    fits = charset_normalizer.from_bytes(sample, cp_isolation=offered, threshold=10)
    return min((fit.encoding for fit in fits), key=offered.index, default=given or "latin_1")


def _separator(lines: list[str]) -> str:
    """Titles and notes confuse a sniffer, so it sees one line at a time, and only nominates."""
    lines = [line for line in lines if line.strip()][:40]
    sniffer, nominees = csv.Sniffer(), set()
    sniffer.preferred = SEPARATORS
    for line in lines:
        with suppress(csv.Error):
            unquoted = re.sub(r"\"[^\"]*\"|'", "", line)[:2000].strip(" \n")
            nominees.add(sniffer.sniff(unquoted, "".join(SEPARATORS)).delimiter)

    def equal_rows(separator: str) -> int:
        widths = Counter(len(row) for row in _rows(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    choices = [one for one in SEPARATORS if one in (nominees - {" "} or nominees)]
    return max(choices, key=equal_rows, default=",")


def _rows(lines: Any, separator: str) -> Any:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass
class _Body:
    name: str
    open_file: Callable[[], IO[str]]
    separator: str
    width: int
    head_lines: int

    def batches(self) -> Iterator[Batch]:
        with reading(self.name), self.open_file() as file:
            line = 1 + sum(1 for _ in islice(file, self.head_lines))
            # Each column of a batch has a fixed cost, so a wide file needs larger ones.
            size = BATCH_CHARACTERS * (1 + self.width // 1000)
            while text := file.read(size) + file.readline():
                if '"' in text and text.count('"') % 2:
                    text += _rest_of_quote(file)
                count = text.count("\n") + (not text.endswith("\n"))
                yield self._regular(text, line, count) or self._ragged(text, line)
                line += count

    def _regular(self, text: str, line: int, count: int) -> Batch | None:
        """Arrow is fast, and takes only plain rows of equal length, one to a line."""
        if self.separator == " " or re.search(r"\n[#\n]", "\n" + text):
            return None
        if '"' in text and f'{self.separator} "' in text:
            return None
        names = [str(at) for at in range(self.width)]
        content = pa.py_buffer(text.encode())
        try:
            table = pa.csv.read_csv(
                content,
                pa.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
                pa.csv.ParseOptions(delimiter=self.separator),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        return Batch(pd.RangeIndex(line, line + count), columns) if len(table) == count else None

    def _ragged(self, text: str, first_line: int) -> Batch:
        reader = _rows(io.StringIO(text), self.separator)
        rows, lines, line = [], [], first_line
        for fields in reader:
            # In a single column, an empty line is an empty cell, and takes up its step.
            row = fields or [""]
            if self._holds_data(row, line, reader.line_num + first_line - 1 - line):
                rows.append(row[: self.width])
                lines.append(line)
            line = first_line + reader.line_num
        columns = [pa.array([row[at] for row in rows], pa.string()) for at in range(self.width)]
        return Batch(pd.Index(lines, dtype="int64"), columns)

    def _holds_data(self, row: Row, line: int, line_breaks: int) -> bool:
        if line_breaks and any(
            cell.count(self.separator) >= (self.width - 1) * line_breaks and "\n" in cell
            for cell in row
        ):
            raise StgnnError(
                f"{self.name}, line {line}: a quotation mark is never closed, and swallows the "
                "lines after it. Close it or remove it."
            )
        if is_comment(row):
            return False
        if len(row) >= self.width and not "".join(row[self.width :]).strip():
            return True
        if all(kind_of_cell(cell) in ("blank", "text") for cell in row):
            return False
        raise StgnnError(
            f"{self.name}, line {line}: it has {len(row)} fields, and the table has {self.width}. "
            "If the line is cut short or a value holds the separator, mend it. "
            f"If the separator is not {self.separator!r}, give --separator."
        )


def _rest_of_quote(file: IO[str]) -> str:
    """The lines up to the end of a quoted value. A stray quotation mark has no end."""
    lines = []
    for line in islice(file, 1000):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
