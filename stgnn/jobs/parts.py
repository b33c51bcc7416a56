"""A folder of Parquet parts that opens as one table: what a batch job and an archive write.

pandas passes over names that begin with "_" or ".", and DuckDB over those that do not end in
".parquet". All but the parts are named so that both do.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from stgnn.errors import StgnnError
from stgnn.folders import FolderFormat, atomic_file, content_name, fresh_name, unsealed
from stgnn.tables import parquet_writer

MANIFEST = "_manifest.json"
DRAFTS = content_name(".drafts", "", b"")
"""A folder for all that is unfinished. One name, so that clearing it needs no listing."""
TIME_IN_NAME = "%Y%m%dT%H%M%S"


class PartsFormat(FolderFormat):
    """A "batch" or an "archive"."""

    def read(self, folder: Path) -> dict[str, Any]:
        manifest = read_manifest(folder)
        if manifest["kind"] != self.kind:
            raise StgnnError(
                f"{folder} holds {_WORDS[manifest['kind']]}, which {_WORDS[self.kind]} cannot "
                "share or replace. Name another folder."
            )
        return manifest

    def check_target(self, folder: Path) -> None:
        try:
            if not holds_parts(folder):
                return super().check_target(folder)
        except StgnnError as error:
            # Another command may have begun the folder since the first look.
            if not holds_parts(folder):
                option = "--archive" if self.kind == "archive" else "--out"
                raise StgnnError(str(error).replace("--out", option)) from None
        self.read(folder)
        return None

    @contextmanager
    def writing(self, folder: Path) -> Iterator[None]:
        """Hold the folder's one writer lock, with an empty folder of drafts."""
        with self.locked(folder):
            self.check_target(folder)
            shutil.rmtree(folder / DRAFTS, ignore_errors=True)
            (folder / DRAFTS).mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(folder / DRAFTS, ignore_errors=True)

    def describe(self, folder: Path, content: dict[str, Any]) -> None:
        """Replace the manifest. Call it inside `writing`."""
        self._write_manifest(folder / MANIFEST, content)


BATCH_FORMAT, ARCHIVE_FORMAT = PartsFormat("batch", 1), PartsFormat("archive", 1)
_KEYS = {"batch": ["parts"], "archive": ["part_seconds", "quantiles", "live"]}
_WORDS = {"batch": "a batch job's output", "archive": "an archive of issued forecasts"}


def holds_parts(folder: Path) -> bool:
    """Whether a path is an archive or a batch job's output."""
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of either kind of folder."""
    if not holds_parts(folder):
        raise StgnnError(
            f"{folder} is not an archive: it has no {MANIFEST}. "
            "`stgnn forecast --archive DIR` makes one."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        newest = {"batch": BATCH_FORMAT, "archive": ARCHIVE_FORMAT}[manifest["kind"]].version
        too_new = manifest["format_version"] > newest
        if not too_new and not manifest.keys() >= {"step", "timezone", *_KEYS[manifest["kind"]]}:
            raise KeyError
    except (ValueError, KeyError, TypeError):
        raise StgnnError(
            f"{folder / MANIFEST} is damaged, or stgnn did not write it. Restore it from a copy, "
            "or name another folder."
        ) from None
    if too_new:
        raise StgnnError(f"A newer stgnn wrote {folder}. Upgrade stgnn.")
    return unsealed(manifest, folder / MANIFEST)


def draft_path(folder: Path) -> Path:
    return folder / DRAFTS / fresh_name("draft", "")


def write_draft(folder: Path, tables: Iterable[pd.DataFrame]) -> Path:
    """Write a part where readers do not look. Renaming it into the folder publishes it."""
    path = draft_path(folder)
    with atomic_file(path) as unflushed, parquet_writer(unflushed) as write:
        for table in tables:
            write(table)
    return path


def check_outside(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a destination that the next command would read as readings."""
    for path in inputs:
        if folder.resolve().is_relative_to(path.resolve()):
            raise StgnnError(f"{folder} lies in the input {path}. Name a folder outside it.")
