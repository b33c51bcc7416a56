"""The two tasks of a batch job: cut an input into parts, and forecast one part."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from stgnn.errors import StgnnError
from stgnn.features.split import first_from
from stgnn.folders import kind_of
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.folder import load
from stgnn.forecasting.issuing import check_known_ahead, issue
from stgnn.ingest.read import read_like
from stgnn.jobs.fingerprints import Fingerprints, digest
from stgnn.jobs.identity import Identity
from stgnn.jobs.parts import TIME_IN_NAME, draft_path, write_draft
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.network.store import open_network, save

ISSUES_PER_PART = 256
"""Enough that reading the model's history is a small share of a part's work."""


@dataclass(frozen=True)
class Input:
    source: str
    """What the user called it."""
    path: Path


@dataclass(frozen=True)
class Part:
    """Its name holds a hash of all that its rows depend on, so a file of that name is right."""

    name: str
    source: str
    network: Path
    issues: range
    skipped: tuple[int, ...]
    """Issue positions that lack a known-ahead value."""
    fingerprint: str
    """Of the input that it reads."""
    period: tuple[str, str]
    """The first and last issue times."""


@dataclass(frozen=True)
class Cut:
    """An input's parts, why any issue times were left out, and what else the user should know."""

    parts: list[Part]
    fault: str | None
    notes: list[str]


@dataclass(frozen=True)
class Job:
    """All that a worker is sent. `model` is the job's own copy, which no retraining can change."""

    model: Path
    identity: Identity
    out: Path
    start: Time | None
    end: Time | None
    every: int | None
    levels: tuple[float, ...]

    def cut(self, given: Input) -> Cut:
        model, path = _load_once(self.model), given.path
        network = read_like(path, model.source, model.task.sensors)
        model.task.check(network)
        issues, notes = self._issues(model, network)
        if kind_of(path) is None:
            # Stored, so that files are parsed once, and each part reads only its own rows.
            save(network, path := draft_path(self.out))
        fingerprints, grid = Fingerprints(model, network, issues), network.grid
        makers = [version("stgnn"), vars(self.identity), self.levels, given.source]
        faults, parts = dict(_known_ahead_faults(model, network, issues)), []
        for run in _runs(issues, grid.epoch):
            if len(skipped := tuple(filter(faults.__contains__, run))) < len(run):
                fingerprint = fingerprints.of(run)
                key = digest(makers, fingerprint)
                name = f"{grid.time(run[0]):{TIME_IN_NAME}}.stgnn-{key}.parquet"
                period = grid.label(run[0]), grid.label(run[-1])
                parts.append(Part(name, given.source, path, run, skipped, fingerprint, period))
        fault = next(iter(faults.values()), None)
        return Cut(parts, fault and f"Issue times left out: {len(faults):,}. {fault}", notes)

    def write(self, part: Part) -> Path:
        """Returns a draft. Only the command that holds the folder's lock may publish it."""
        model, network = _load_once(self.model), open_network(part.network)
        if Fingerprints(model, network, part.issues).of(part.issues) != part.fingerprint:
            raise StgnnError("The readings changed while the job ran. Run it again.")
        skipped = network.grid.shown(network.grid.times(np.array(part.skipped)))
        tables = (it.table() for it in issue(model, network, part.issues, self.levels))
        if part.skipped:
            tables = (table[~table["issue_time"].isin(skipped)] for table in tables)
        return write_draft(self.out, (self.identity.mark(it, part.source) for it in tables))

    def _issues(self, model: FittedModel, network: SensorNetwork) -> tuple[range, list[str]]:
        grid, newest, every = network.grid, network.last_reading, self.every or 1
        if self.start is None and self.end is None and self.every is None:
            return range(newest, newest + 1), []
        trained = model.first_unseen(grid) - 1
        first = trained if (asked := first_from(grid, self.start)) is None else asked
        last = newest if self.end is None else int(grid.floor([grid.parse(self.end)])[0])
        issues = range(first % every if first < 0 else first, min(last, newest) + 1, every)
        if not issues:
            raise StgnnError(
                f"There is no issue time from {grid.label(first)} to {grid.label(last)}: the "
                f"readings run from {grid.label(0)} to {grid.label(newest)}, and the model was "
                f"trained until {model.trained_until}. Check --from and --to."
            )
        notes = []
        if last > newest:
            notes.append(f"The issue times end with the readings, at {grid.label(newest)}.")
        if issues[0] < trained:
            notes.append(
                f"The model learned from the readings until {model.trained_until}, so its "
                "forecasts of those times look better than they are."
            )
        return issues, notes


_load_once = lru_cache(maxsize=1)(load)


def _runs(issues: range, anchor: int) -> Iterator[range]:
    """Cut at the same times whatever the range, so that a longer one keeps its whole parts."""
    while issues:
        count = ISSUES_PER_PART - (issues[0] - anchor) // issues.step % ISSUES_PER_PART
        yield issues[:count]
        issues = issues[count:]


def _known_ahead_faults(
    model: FittedModel, network: SensorNetwork, issues: range
) -> Iterator[tuple[int, str]]:
    for position in issues if model.task.known else ():
        try:
            check_known_ahead(model, network, position)
        except StgnnError as error:
            yield position, str(error)
