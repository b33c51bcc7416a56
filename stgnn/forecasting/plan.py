"""From what the user asked for to what will be done, with the blanks filled from the data."""

import hashlib
import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pandas.util import hash_pandas_object

from stgnn.errors import StgnnError, some
from stgnn.features.augmentation import level_drift
from stgnn.features.countries import likely_country
from stgnn.features.seasons import seasons_in
from stgnn.features.split import Split, first_from, usual_horizon
from stgnn.features.survey import sample
from stgnn.features.task import Task
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.request import NO_COUNTRY, Limits, Request
from stgnn.models.contract import ModelSettings
from stgnn.network.grid import Time, TimeGrid
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)

READINGS_PER_SECOND_OF_BUDGET = 10_000
LEAST_BUDGET, MOST_BUDGET = 60, 300
WARM_START_SHARE = 0.4
"""Of the usual time limit."""


@dataclass(frozen=True)
class Plan:
    request: Request
    settings: ModelSettings
    task: Task
    grid: TimeGrid
    split: Split
    limits: Limits
    refreshes: bool
    """Whether the model goes on to the newest data after it has been scored."""
    drift: np.ndarray = field(repr=False)
    digest: str
    """Of the task, the graph and a sample of the readings."""
    parent: FittedModel | None = field(default=None, repr=False)
    """The model to start from."""
    rival: FittedModel | None = field(default=None, repr=False)
    """The model to beat."""

    @classmethod
    def make(
        cls,
        network: SensorNetwork,
        request: Request,
        limits: Limits,
        validation_from: Time | None,
        test_from: Time | None,
        parent: FittedModel | None = None,
        rival: FittedModel | None = None,
    ) -> "Plan":
        if parent is not None:
            parent.task.check(network)
            request = request.going_on_from(parent)
        settings, grid, end = request.settings(), network.grid, network.last_reading + 1
        # With a test period given, even its length must not shape the model.
        usable = (
            end if (test_start := first_from(grid, test_from)) is None else min(end, test_start)
        )
        horizon = request.horizon or usual_horizon(grid, usable)
        unseen = parent.first_unseen(grid) if parent else 0
        if parent and end < unseen:
            raise StgnnError(
                f"The model given with --from was trained until {parent.trained_until}, and these "
                f"readings end before that, at {grid.label(end - 1)}. Give newer readings, or "
                "train without --from."
            )
        if parent and test_start is not None and test_start < unseen:
            raise StgnnError(
                f"The model given with --from was trained until {parent.trained_until}, so it "
                "cannot be tested before that. Move --test-from later."
            )
        if rival and rival.first_unseen(grid) + horizon <= end:
            unseen = max(unseen, rival.first_unseen(grid))
        split = Split.choose(network, horizon, validation_from, test_from, unseen)
        window = request.window or max(
            settings.least_window, min(settings.usual_window(horizon), split.validation // 4)
        )
        if window < settings.least_window:
            raise StgnnError(
                f"This {request.model} needs --window {settings.least_window} or more."
            )
        split.check(window, horizon)

        targets = parent.task.targets if parent else tuple(network.variables("target"))
        readings = sample(network, targets, window, split.validation)
        if parent:
            task = parent.task.changed(sensors=tuple(network.sensors.index))
        else:
            task = _task(network, request, window, horizon, readings)
        if limits.time_limit is None and limits.max_steps is None:
            seconds = split.validation * len(task.sensors) // READINGS_PER_SECOND_OF_BUDGET
            seconds = min(MOST_BUDGET, max(LEAST_BUDGET, seconds))
            limits = Limits(time_limit=seconds * (WARM_START_SHARE if parent else 1))
        drift = level_drift(readings, task)
        digest, refreshes = _digest(network, task, readings), test_from is None
        return cls(
            request, settings, task, grid, split, limits, refreshes, drift, digest, parent, rival
        )

    @property
    def catch_ups(self) -> list[int]:
        """The positions that the model goes on to learn up to, once validation has served."""
        # A rival has learned from the validation period, so the test is fair only if this has too.
        before_test = self.settings.learns_from_validation and (
            bool(self.rival) or not self.refreshes
        )
        return [self.split.test] * before_test + [self.split.end] * self.refreshes

    def identity(self) -> dict[str, Any]:
        """What an interrupted training must share with the one that resumes it."""
        facts = {name: it for name, it in self.facts().items() if name != "time_limit"}
        return facts | {
            "readings until": self.grid.label(self.split.end - 1),
            # Stages are known by name, so weights that saw the test must not pass for others.
            "catching up to": [self.grid.label(stop - 1) for stop in self.catch_ups],
            "data": self.digest,
            "the members": self.parent and [member.name for member in self.parent.members],
        }

    def with_changes(self, changes: dict[str, Any]) -> "Plan":
        """The same task and split, with other settings."""
        request = self.request.changed(changes=self.request.changes | changes)
        return replace(self, request=request, settings=request.settings())

    def facts(self) -> dict[str, Any]:
        return {
            "model": self.request.model,
            "preset": self.request.preset,
            "changes": self.settings.model_dump(mode="json", include=set(self.request.changes)),
            "seed": self.request.seed,
            "country": self.task.country,
            "sensors": len(self.task.sensors),
            "step": self.task.step,
            "window": self.task.window,
            "horizon": self.task.horizon,
            "validation_from": self.grid.label(self.split.validation),
            "test_from": self.grid.label(self.split.test),
            **self.limits.model_dump(),
        } | ({"started_from": self.parent.trained_until} if self.parent else {})

    def __str__(self) -> str:
        limits = []
        if self.limits.time_limit:
            limits.append(f"{self.limits.time_limit:g} s")
        if self.limits.max_steps:
            limits.append(f"{self.limits.max_steps:,} steps")
        return (
            "Training {model} ({preset}) on {sensors:,} sensors, for at most {limits}.\n"
            "Window {window} and horizon {horizon}, in steps of {step}. "
            "Validation from {validation_from}, test from {test_from}."
        ).format(**self.facts(), limits=" and ".join(limits))


def _digest(network: SensorNetwork, task: Task, readings: np.ndarray) -> str:
    digest = hashlib.sha256((task.model_dump_json() + network.recipe.model_dump_json()).encode())
    for table in (network.sensors, network.edges):
        if table is not None:
            digest.update(hash_pandas_object(table).to_numpy())
    digest.update(readings.tobytes())
    return digest.hexdigest()[:16]


def _task(
    network: SensorNetwork, request: Request, window: int, horizon: int, readings: np.ndarray
) -> Task:
    """`readings` are a sample of the training period's, from the end of the first window."""
    past, known = tuple(network.variables("past")), tuple(network.variables("known"))
    country = None if request.country == NO_COUNTRY else request.country
    if not request.settings().covariates:
        if unused := past + known + (("holidays",) if country else ()):
            log.warning("This model and preset do not use %s.", some(unused))
        past, known, country = (), (), None
    elif request.country is None and (country := likely_country(network, readings, window)):
        log.info(
            "The readings change on the public holidays of %s, so the model is told of them. "
            "--country chooses others, or none.",
            country,
        )
    return Task(
        sensors=tuple(network.sensors.index),
        targets=tuple(network.variables("target")),
        past=past,
        known=known,
        step=network.grid.step,
        timezone=network.grid.timezone,
        country=country,
        window=window,
        horizon=horizon,
        seasons=seasons_in(readings, network.grid, horizon),
    )
