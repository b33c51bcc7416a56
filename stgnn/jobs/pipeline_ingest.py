"""A pipeline's ingest stage. With `append`, it reads only the files that are new or changed."""

import hashlib
import logging
from contextlib import nullcontext, suppress
from glob import glob
from pathlib import Path
from typing import Any

from stgnn.errors import StgnnError
from stgnn.folders import kind_of
from stgnn.ingest.append import append
from stgnn.ingest.formats import list_inputs
from stgnn.ingest.read import read
from stgnn.jobs.pipeline_schema import Ingest
from stgnn.jobs.pipeline_work import Done
from stgnn.network.store import NETWORK_FORMAT, open_network, save

log = logging.getLogger(__name__)


class Intake:
    """`memory` lasts from run to run. It has each file's checksum, and those already read."""

    def __init__(self, settings: Ingest, network: Path, memory: dict[str, Any]) -> None:
        self._settings, self._network, self._memory = settings, network, memory
        self._appending = settings.append and kind_of(network) is not None
        companions = [path for path in (settings.sensors, settings.edges) if path]
        self._files = self._listed(companions)
        before = memory.get("files", {})
        memory["files"] = {
            str(path): _stamped(path, before.get(str(path))) for path in (*self._files, *companions)
        }
        self.checksums = {name: stamp["checksum"] for name, stamp in memory["files"].items()}

    def run(self) -> Done:
        if self._appending:
            files, faults = self._append_the_new()
        else:
            NETWORK_FORMAT.check_target(self._network)
            save(read(self._files, **self._settings.arguments), self._network)
            files, faults = self._files, {}
        self._memory["read"] = {
            name: it for name, it in self.checksums.items() if name not in faults
        }
        network, count = open_network(self._network), len(files) - len(faults)
        newest = network.grid.label(network.last_reading)
        facts = {"files": count, "sensors": len(network.sensors), "newest": newest}
        summary = "Files read: {files:,}. There are {sensors:,} sensors, with readings to {newest}."
        return Done(summary.format(**facts), facts, list(faults.values()))

    def _append_the_new(self) -> tuple[list[Path], dict[str, str]]:
        """The files that were tried, and what was wrong with any."""
        known = self._memory.get("read", {})
        files = sorted(
            self._files, key=lambda path: (self._memory["files"][str(path)]["time"], path)
        )
        new = [it for it in files if known.get(str(it)) != self.checksums[str(it)]]
        if len(new) > 1:
            with suppress(StgnnError):
                self._append(new)
                return new, {}
        # One at a time, a bad file holds up no other, and a later file corrects an earlier one.
        faults = {}
        for path in new:
            try:
                self._append([path])
            except StgnnError as error:
                faults[str(path)] = f"{path} was left out. {error}"
        return new, faults

    def _append(self, files: list[Path]) -> None:
        for note in append(self._network, files, **self._settings.arguments).notes:
            log.warning("%s", note)

    def _listed(self, companions: list[Path]) -> list[Path]:
        """Folders and patterns as files. Those of a live feed may well be empty."""
        files: list[Any] = []
        for given in self._settings.readings:
            is_pattern = "*" in str(given) and not given.exists()
            paths = sorted(glob(str(given))) if is_pattern else [str(given)]  # noqa: PTH207
            with suppress(StgnnError) if self._appending else nullcontext():
                if not paths:
                    raise StgnnError(f"No file matches {given.absolute()}.")
                files += list_inputs(paths, companions)[0]
        return list(dict.fromkeys(files))


def _stamped(path: Path, before: dict[str, Any] | None) -> dict[str, Any]:
    """A file's checksum, which is computed again only if its size or time has changed."""
    if not path.exists():
        raise StgnnError(f"There is no file {path.absolute()}.")
    # A Zarr store is a folder.
    parts = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    stats = [part.stat() for part in parts]
    stamp: dict[str, Any] = {
        "size": sum(it.st_size for it in stats),
        "time": max(it.st_mtime_ns for it in stats),
        "changed": max(it.st_ctime_ns for it in stats),
    }
    if before and stamp.items() <= before.items():
        return before
    checksum = hashlib.sha256()
    for part in parts:
        with part.open("rb") as file:
            checksum.update(hashlib.file_digest(file, "sha256").digest())
    return stamp | {"checksum": checksum.hexdigest()[:16]}
