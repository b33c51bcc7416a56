"""`stgnn.batch`: forecasts for a range of issue times, or for many inputs, as one table."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stgnn.api.forecaster import Forecaster
from stgnn.api.inputs import Data, File, input_paths, listed
from stgnn.errors import StgnnError
from stgnn.features.task import Task
from stgnn.forecasting.intervals import checked_quantiles
from stgnn.jobs.batch_tasks import Input, Job, Part
from stgnn.jobs.cluster import Runner, runner
from stgnn.jobs.fingerprints import digest
from stgnn.jobs.identity import Identity, as_forecaster
from stgnn.jobs.parts import BATCH_FORMAT, check_outside, draft_path
from stgnn.network.grid import Time
from stgnn.network.store import save

log = logging.getLogger(__name__)

_PART_NAME = re.compile(r"\d+T\d{6}\.stgnn-[0-9a-f]{16}\.parquet")


@dataclass
class Batch:
    """What a job's folder holds. The last three counts are of parts, and of this run."""

    out: str
    model: str
    model_version: str | None
    rows: int = 0
    issues: int = 0
    failures: list[dict[str, str]] = field(default_factory=list)
    """The `source` and the `error` of each input or part that is missing."""
    written: int = 0
    kept: int = 0
    removed: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def fail(self, source: str, error: Exception | str, place: str = "") -> None:
        expected = isinstance(error, StgnnError | OSError | str)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        self.failures.append({"source": source, "error": place + cause})


def batch(
    model: Forecaster | File,
    data: Data,
    out: File,
    *,
    start: Time | None = None,
    end: Time | None = None,
    every: int | None = None,
    quantiles: Sequence[float] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Batch:
    """Make `out` hold the forecasts for each input in `data`, doing only what it lacks.

    They are issued `every` so many steps from `start` to `end`, by default from `trained_until` to
    the newest reading. With none of the three, each input gets one, at its newest reading.
    An input that fails is listed in the result. If all do, `out` is left as it was.
    """
    if every is not None and every < 1:
        raise StgnnError(f"--every must be at least 1, not {every}.")
    levels, folder = checked_quantiles(quantiles), Path(out).absolute()
    check_outside(Path(out), input_paths(data))
    forecaster = as_forecaster(model)
    task = forecaster.fitted.task
    with BATCH_FORMAT.writing(Path(out)), runner(workers, scheduler) as run:
        identity = Identity.of_copy(forecaster, copy := draft_path(folder))
        job = Job(copy, identity, folder, start, end, every, levels)
        result = Batch(str(out), identity.model, identity.version)
        parts = _cut(job, _inputs(forecaster, data, folder), run, result)

        # Old parts go before any new one comes, so that even a killed job never mixes them.
        _describe(job, task, parts, result, finished=False)
        missing = _clear(folder, parts, result)
        progress(0, len(missing))
        for done, (part, draft) in enumerate(run(job.write, missing), 1):
            if isinstance(draft, Exception):
                result.fail(part.source, draft, "From {} to {}: ".format(*part.period))
            else:
                draft.replace(folder / part.name)
                result.written += 1
            progress(done, len(missing))
        _describe(job, task, parts, result, finished=True)
    return result


def _inputs(forecaster: Forecaster, data: Data, folder: Path) -> list[Input]:
    inputs: dict[Path, Input] = {}
    for number, given in enumerate(listed(data), 1):
        if isinstance(given, str | PathLike):
            source, path = str(Path(given)), Path(given).absolute()
        else:
            source, path = f"input {number}", draft_path(folder)
            save(forecaster.read(given), path)
        inputs.setdefault(path.resolve(), Input(source, path))
    if not inputs:
        raise StgnnError("There is nothing to forecast from. Name a network, or files.")
    return list(inputs.values())


def _cut(job: Job, inputs: list[Input], run: Runner, result: Batch) -> list[Part]:
    parts: list[Part] = []
    outcomes = dict(run(job.cut, inputs))
    for given in inputs:
        if isinstance(cut := outcomes[given], Exception):
            result.fail(given.source, cut)
            continue
        parts += cut.parts
        if cut.fault:
            result.fail(given.source, cut.fault)
        for note in cut.notes:
            log.warning("%s: %s", given.source, note)
    if not parts:
        causes = ("{source}: {error}".format(**failure) for failure in result.failures)
        raise StgnnError("\n".join(["No input could be forecast.", *causes]))
    return parts


def _clear(folder: Path, parts: list[Part], result: Batch) -> list[Part]:
    """Delete each part that is damaged or is not this job's. Returns the parts to write."""
    whole = {part.name for part in parts if _rows_in(folder / part.name)}
    for path in folder.iterdir():
        if _PART_NAME.fullmatch(path.name) and path.name not in whole:
            path.unlink()
            result.removed += 1
    if result.removed:
        log.warning(
            "Removed %d parts from %s that were damaged, or of another model, input or range.",
            result.removed,
            result.out,
        )
    result.kept = len(whole)
    return [part for part in parts if part.name not in whole]


def _describe(job: Job, task: Task, parts: list[Part], result: Batch, *, finished: bool) -> None:
    """Count what the folder holds, and write the manifest."""
    entries: list[dict[str, Any]] = []
    inputs: dict[str, list[str]] = {}
    for part in parts:
        inputs.setdefault(part.source, []).append(part.fingerprint)
        if finished and (rows := _rows_in(job.out / part.name)):
            entry = {"file": part.name, "source": part.source, "rows": rows}
            issues = {"issues": len(part.issues) - len(part.skipped)}
            entries.append(entry | issues | dict(zip(("from", "to"), part.period, strict=True)))
    result.rows, result.issues = (sum(it[name] for it in entries) for name in ("rows", "issues"))
    manifest = result.to_json() | {
        "complete": finished and not result.failures,
        "step": task.step,
        "timezone": task.timezone,
        "quantiles": job.levels,
        "every": job.every or 1,
        "inputs": [{"source": name, "fingerprint": digest(it)} for name, it in inputs.items()],
        "parts": entries,
    }
    BATCH_FORMAT.describe(job.out, manifest)


def _rows_in(path: Path) -> int:
    try:
        return pq.read_metadata(path).num_rows
    except (OSError, pa.ArrowException):
        return 0
