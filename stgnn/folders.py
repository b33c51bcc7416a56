"""Folders and files that stgnn writes: whole or not at all, and never over someone else's.

A folder is a manifest and the immutable files that it names. A writer adds files under new names,
replaces the manifest in one rename, and only then deletes what the manifest no longer names.
"""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stgnn.errors import StgnnError

MANIFEST = "stgnn.json"
LOCK = ".stgnn.lock"
LOCK_WAIT_SECONDS = 30
_OWN_FILE = re.compile(r".+\.stgnn-[0-9a-f]{16}(\.\w+)?")


def fresh_name(stem: str, suffix: str) -> str:
    """A file name that nothing has yet, and that marks the file as ours to delete later."""
    return f"{stem}.stgnn-{uuid.uuid4().hex[:16]}{suffix}"


def content_name(stem: str, suffix: str, content: bytes) -> str:
    """Like `fresh_name`, but a checksum: the same content always gets the same name."""
    return f"{stem}.stgnn-{hashlib.sha256(content).hexdigest()[:16]}{suffix}"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Give a path to write to, which replaces `path` only if the block succeeds."""
    if path.is_dir():
        raise StgnnError(f"{path} is a folder. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(fresh_name(f".{path.stem}", path.suffix))
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def kind_of(folder: Path) -> str | None:
    """Whether a path holds a "network", a "model", or nothing that stgnn wrote."""
    return _parse_manifest(folder)["kind"] if (folder / MANIFEST).is_file() else None


@dataclass(frozen=True)
class FolderFormat:
    """One kind of folder, and the newest version of its format."""

    kind: str
    version: int

    def read(self, folder: Path) -> dict[str, Any]:
        """The folder's manifest."""
        if not folder.exists():
            raise StgnnError(f"There is no {self.kind} at {folder}: the path does not exist.")
        if not (folder / MANIFEST).is_file():
            raise StgnnError(f"{folder} is not a {self.kind} folder: it has no {MANIFEST}.")
        manifest = _parse_manifest(folder)
        if manifest["kind"] != self.kind:
            raise StgnnError(f"{folder} holds a {manifest['kind']}, where a {self.kind} is needed.")
        if manifest["format_version"] > self.version:
            raise StgnnError(
                f"{folder} has format version {manifest['format_version']}, and this stgnn reads "
                f"up to version {self.version}. Upgrade stgnn."
            )
        return manifest

    def check_target(self, folder: Path) -> None:
        """Refuse a destination that holds anything other than this kind of folder."""
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if nearest != folder and not nearest.is_dir():
            raise StgnnError(f"{folder} cannot be made: {nearest} is a file. Change --out.")
        if not os.access(nearest, os.W_OK):
            raise StgnnError(f"There is no permission to write in {nearest}. Change --out.")
        if nearest != folder:
            return
        if not folder.is_dir():
            raise StgnnError(f"{folder} is a file, and a {self.kind} is a folder. Change --out.")
        kind = kind_of(folder)
        if kind not in (None, self.kind):
            raise StgnnError(f"{folder} holds a {kind}, not a {self.kind}. Change --out.")
        names = (path.name for path in folder.iterdir())
        if kind is None and any(name != LOCK and not _OWN_FILE.fullmatch(name) for name in names):
            raise StgnnError(f"{folder} holds files that stgnn did not write. Change --out.")

    @contextmanager
    def writing(self, folder: Path) -> Iterator[None]:
        """Hold the folder's one writer lock."""
        self.check_target(folder)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / LOCK, timeout=LOCK_WAIT_SECONDS):
                yield
        except Timeout:
            raise StgnnError(f"Another command is writing {folder}. Try again later.") from None

    def commit(self, folder: Path, content: dict[str, Any], files: list[str]) -> None:
        """Make `files`, named by `fresh_name`, the folder's state. Call it inside `writing`."""
        before = _parse_manifest(folder).get("files", []) if kind_of(folder) else []
        for name in set(files).difference(before):
            _flush(folder / name)
        manifest = {"kind": self.kind, "format_version": self.version, **content, "files": files}
        with atomic_file(folder / MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=1, allow_nan=False), encoding="utf-8")
        kept = set(files)
        for path in folder.iterdir():
            if _OWN_FILE.fullmatch(path.name) and path.name not in kept:
                path.unlink()


def _parse_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        return manifest | {
            "kind": str(manifest["kind"]),
            "format_version": int(manifest["format_version"]),
        }
    except (ValueError, KeyError, TypeError) as error:
        raise StgnnError(
            f"{folder / MANIFEST} is damaged ({error}). Restore the folder from a copy, "
            "or delete it and make it again."
        ) from None


def _flush(path: Path) -> None:
    # Without this, a power cut can keep the rename and lose the content.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
