"""The state of a training, kept in the model's folder until the model is saved there."""

import json
import logging
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from stgnn.errors import StgnnError
from stgnn.folders import atomic_file
from stgnn.training.tensors import group, grouped

log = logging.getLogger(__name__)

FILE = f"checkpoint.stgnn-{0:016}.safetensors"
"""Named as one of the folder's own files, so that saving a model there clears it away."""


class Record(NamedTuple):
    """Of one stage of the training."""

    facts: dict[str, Any]
    tensors: dict[str, Tensor]
    finished: bool


class Checkpoint:
    """A resumed training goes through the same stages, and takes from here what they had done."""

    def __init__(
        self, folder: Path | None = None, plan: dict[str, Any] | None = None, started: float = 0
    ) -> None:
        """With no folder, nothing is written. `started` is on `time.monotonic`."""
        self.path, self.plan = folder and folder / FILE, json.loads(json.dumps(plan))
        self.records: dict[str, Record] = {}
        self.started = started

    def resume(self) -> float:
        """Read what an earlier command kept, and give the seconds that it had used."""
        if self.path is None:
            raise StgnnError("Resuming needs the folder that the training was writing: give `out`.")
        if not self.path.exists():
            log.warning("%s has no checkpoint, so training starts afresh.", self.path.parent)
            return 0
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if metadata["checksum"] != _checksum(metadata["training"], tensors):
                raise ValueError
        except (SafetensorError, KeyError, ValueError):
            raise StgnnError(f"{self.path} is damaged. Train without --resume.") from None
        kept = json.loads(metadata["training"])
        for name, now in self.plan.items():
            if (before := kept["plan"].get(name)) != now:
                raise StgnnError(
                    f"The interrupted training at {self.path.parent} had {name} {before}, and this "
                    f"one has {now}. Give the same options and data, or train without --resume."
                )
        for stage, (facts, finished) in kept["stages"].items():
            self.records[stage] = Record(facts, group(tensors, stage), finished)
        self.started -= kept["seconds"]
        return kept["seconds"]

    def keep(self, stage: str, record: Record) -> None:
        if self.path is not None:
            copies = {name: it.to("cpu", copy=True) for name, it in record.tensors.items()}
            self.records[stage] = record._replace(tensors=copies)
            self.write()

    def write(self) -> None:
        """A checkpoint that cannot be written must not cost the training."""
        if self.path is None or not self.records:
            return
        stages = {stage: (it.facts, it.finished) for stage, it in self.records.items()}
        kept = {"plan": self.plan, "seconds": time.monotonic() - self.started, "stages": stages}
        tensors = grouped(**{stage: it.tensors for stage, it in self.records.items()})
        text = json.dumps(kept)
        content = save(tensors, {"training": text, "checksum": _checksum(text, tensors)})
        try:
            with atomic_file(self.path) as draft:
                draft.write_bytes(content)
        except OSError as error:
            log.warning("Training goes on without a checkpoint: %s", error)
            self.path = None

    @contextmanager
    def discarded_on_a_mistake(self) -> Iterator[None]:
        """Resuming would only meet the mistake again, so the folder is left as it was."""
        try:
            yield
        except StgnnError:
            if self.path is not None and self.records:
                self.path.unlink(missing_ok=True)
                with suppress(OSError):
                    self.path.parent.rmdir()
            raise


def _checksum(text: str, tensors: dict[str, Tensor]) -> str:
    checksum = zlib.crc32(text.encode())
    for _, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(tensor.numpy(force=True).tobytes(), checksum)
    return str(checksum)
