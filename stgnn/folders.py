"""Folders and files that stgnn writes: whole or not at all, and never over someone else's.

A folder is a manifest and the immutable files that it names. A writer adds files under new names,
replaces the manifest in one rename, and only then deletes what the manifest no longer names.
"""

import errno
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stgnn.errors import StgnnError, WriteError

MANIFEST = "stgnn.json"
SEAL = "manifest_checksum"
LOCK = ".stgnn.lock"
LOCK_WAIT_SECONDS = 30
ABANDONED_SECONDS = 3600
"""A draft that has not grown for this long was left by a command that was killed."""
_OWN_FILE = re.compile(r".+\.stgnn-[0-9a-f]{16}(\.\w+)?")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_RIGHT = (errno.EACCES, errno.EPERM, errno.EROFS)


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
    target = path.resolve()  # A link stays one.
    draft = target.with_name(fresh_name(f".{path.stem}", path.suffix))
    with _explained(path, _NO_ROOM + _NO_RIGHT):
        target.parent.mkdir(parents=True, exist_ok=True)
        _delete_abandoned(draft)
        draft.touch()
    try:
        with _explained(path, _NO_ROOM):
            yield draft
            _flush(draft)
            with suppress(OSError):
                shutil.copymode(target, draft)  # A private file stays private.
            draft.replace(target)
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
        self._check_version(folder, manifest)
        return unsealed(manifest, folder / MANIFEST)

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
        if kind:
            self._check_version(folder, _parse_manifest(folder))
        names = (path.name for path in folder.iterdir())
        if kind is None and any(name != LOCK and not _OWN_FILE.fullmatch(name) for name in names):
            raise StgnnError(f"{folder} holds files that stgnn did not write. Change --out.")

    @contextmanager
    def writing(self, folder: Path) -> Iterator[None]:
        """Hold the lock. A failure takes away the files that were added and not committed."""
        with self.locked(folder):
            before = [path.name for path in folder.iterdir()]
            try:
                yield
            except BaseException:
                _delete_own_files(folder, but=before + _committed(folder))
                raise

    @contextmanager
    def locked(self, folder: Path) -> Iterator[None]:
        """Hold the folder's one writer lock."""
        self.check_target(folder)
        lock = FileLock(folder / LOCK, timeout=LOCK_WAIT_SECONDS)
        try:
            with _explained(folder, _NO_ROOM + _NO_RIGHT):
                folder.mkdir(parents=True, exist_ok=True)
                lock.acquire()
        except Timeout:
            raise StgnnError(f"Another command is writing {folder}. Try again later.") from None
        try:
            with _explained(folder, _NO_ROOM):
                yield
        finally:
            lock.release()

    def commit(self, folder: Path, content: dict[str, Any], files: list[str]) -> None:
        """Make `files`, named by `fresh_name`, the folder's state. Call it inside `writing`."""
        for name in set(files).difference(_committed(folder)):
            _flush(folder / name)
        self._write_manifest(folder / MANIFEST, content | {"files": files})
        _delete_own_files(folder, but=files)

    def _write_manifest(self, path: Path, content: dict[str, Any]) -> None:
        manifest = {"kind": self.kind, "format_version": self.version, **content}
        manifest[SEAL] = _checksum(manifest)
        with atomic_file(path) as draft:
            draft.write_text(json.dumps(manifest, indent=1, allow_nan=False), encoding="utf-8")

    def _check_version(self, folder: Path, manifest: dict[str, Any]) -> None:
        if manifest["format_version"] > self.version:
            raise StgnnError(
                f"{folder} has format version {manifest['format_version']}, and this stgnn reads "
                f"up to version {self.version}. Upgrade stgnn."
            )


def unsealed(manifest: dict[str, Any], path: Path) -> dict[str, Any]:
    """A manifest less its checksum, which must match. Those of the first release have none."""
    content = {key: value for key, value in manifest.items() if key != SEAL}
    if manifest.get(SEAL) not in (None, _checksum(content)):
        raise StgnnError(
            f"{path} is damaged: it has been edited since it was written. "
            "Restore the folder from a copy, or make it again."
        )
    return content


@contextmanager
def _explained(path: Path, codes: tuple[int, ...]) -> Iterator[None]:
    """The system's own message names no file, or a draft that the user never saw."""
    try:
        yield
    except OSError as error:
        if error.errno not in codes:
            raise
        mend = "Make room" if error.errno in _NO_ROOM else "Get the permission"
        raise WriteError(
            f"Cannot write {path}: {os.strerror(error.errno)}. {mend}, or write somewhere else."
        ) from error


def _delete_abandoned(draft: Path) -> None:
    """The other drafts of the same file."""
    with suppress(OSError):
        for path in draft.parent.glob(escape(draft.name.rpartition(".stgnn-")[0]) + ".stgnn-*"):
            age = time.time() - path.stat().st_mtime
            if age > ABANDONED_SECONDS and _OWN_FILE.fullmatch(path.name):
                path.unlink()


def _committed(folder: Path) -> list[str]:
    files = _parse_manifest(folder).get("files") if kind_of(folder) else None
    return list(map(str, files)) if isinstance(files, list) else []


def _delete_own_files(folder: Path, but: list[str]) -> None:
    for name in {path.name for path in folder.iterdir()}.difference(but):
        if _OWN_FILE.fullmatch(name):
            # A training writes its checkpoints without the lock.
            (folder / name).unlink(missing_ok=True)


def _checksum(manifest: dict[str, Any]) -> str:
    """Of the values, so that other line endings or indentation do no harm."""
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:16]


def _parse_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        return manifest | {
            "kind": str(manifest["kind"]),
            "format_version": int(manifest["format_version"]),
        }
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise StgnnError(
            f"{folder / MANIFEST} is damaged ({error}). Restore the folder from a copy, "
            "or delete it and make it again."
        ) from None


def _flush(path: Path) -> None:
    # Without this, a power cut can keep the rename and lose the content.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
