"""`stgnn.run`: the stages of a pipeline file, each only if its inputs have changed."""

import logging
from collections.abc import Collection
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from stgnn.api.inputs import File
from stgnn.errors import StgnnError, unknown
from stgnn.jobs.fingerprints import digest
from stgnn.jobs.pipeline_file import PipelineFile, find, home_of
from stgnn.jobs.pipeline_schema import Pipeline
from stgnn.jobs.pipeline_stages import Display, Stages, no_display
from stgnn.jobs.pipeline_work import STATE, Work, read_record, write_record

log = logging.getLogger(__name__)

ON_THE_NEW_MODEL = ("train", "backtest", "register")
"""These share a lock, and stop together. The later stages can do with the model that there is."""
TRAIN_WAIT_SECONDS = 2
"""So that a nightly training is not lost to a run that only looks at the model."""


@dataclass(frozen=True)
class Outcome:
    stage: str
    status: Literal["done", "skipped", "busy", "failed", "blocked"]
    summary: str
    """For a stage that was skipped, this and `facts` are those of its last run."""
    facts: dict[str, Any] = field(default_factory=dict)
    alerts: list[str] = field(default_factory=list)


def run(
    pipeline: File,
    *,
    only: Collection[str] = (),
    skip: Collection[str] = (),
    force: bool = False,
    progress: Display = no_display,
) -> dict[str, Outcome]:
    """Run a pipeline file, or a packaged one by its name, and say what came of each stage.

    A mistake in the file raises StgnnError before anything runs. A stage that fails does not
    raise, so that a forecast is still issued after a failed retraining. Meanwhile, the working
    folder is the file's.
    """
    path = find(Path(pipeline))
    file, outcomes = PipelineFile(path), dict[str, Outcome]()
    with chdir(home_of(path)):
        plan = file.validated()
        for name in {*only, *skip}.difference(plan.stages):
            raise unknown(f"stage in {path} called", name, plan.stages)
        stages = Stages(plan, progress)
        STATE.mkdir(exist_ok=True)
        for name in plan.stages:
            if name not in skip and (name in only or not only):
                outcomes[name] = _blocked(name, outcomes) or _attempt(name, stages, force)
    return outcomes


def _blocked(name: str, earlier: dict[str, Outcome]) -> Outcome | None:
    needs = ["ingest", *(ON_THE_NEW_MODEL[:2] if name in ON_THE_NEW_MODEL else ())]
    failed = [it for it in needs if it in earlier and earlier[it].status == "failed"]
    return Outcome(name, "blocked", f"{failed[0]} failed.") if failed else None


def _attempt(name: str, stages: Stages, force: bool) -> Outcome:
    plan = stages.pipeline
    # Named by what is written, so that two pipelines with one output know of each other.
    record = STATE / f"{name}-{digest(*map(str, _outputs(name, plan) or [plan.model]))}.json"
    lock = STATE / f"train-{digest(str(plan.model))}" if name in ON_THE_NEW_MODEL else record
    try:
        with FileLock(lock.with_suffix(".lock"), timeout=TRAIN_WAIT_SECONDS * (name == "train")):
            return _perform(name, stages, record, force)
    except Timeout:
        return Outcome(name, "busy", "Another run is at this stage.")
    except (StgnnError, OSError) as error:
        return Outcome(name, "failed", str(error))


def _perform(name: str, stages: Stages, record: Path, force: bool) -> Outcome:
    plan, last = stages.pipeline, read_record(record)
    settings = plan.name if name == "register" else getattr(plan, name)
    memory = {} if force else last.get("memory", {})
    work: Work = getattr(stages, name)(settings, memory)
    key = digest(to_jsonable_python([settings, work.inputs]))
    present = all(path.exists() for path in _outputs(name, plan))
    if last.get("key") == key and present and not (work.due or force):
        if memory:
            write_record(record, last)  # Files that were only touched are not hashed again.
        return Outcome(name, "skipped", last["summary"], last["facts"])
    log.info("Running %s.", name)
    done = work.run()
    write_record(record, {"key": None if done.alerts else key, "memory": memory} | vars(done))
    return Outcome(name, "done", **vars(done))


def _outputs(name: str, plan: Pipeline) -> list[Path]:
    if name in ("ingest", "train"):
        return [plan.network if name == "ingest" else plan.model]
    settings = getattr(plan, name, None)
    return [path for key in ("out", "archive") if (path := getattr(settings, key, None))]
