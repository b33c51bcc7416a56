"""From what the user asked for to what will be done, with the blanks filled from the data."""

import hashlib
import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pandas.util import hash_pandas_object
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from stgnn.errors import StgnnError, some
from stgnn.features.augmentation import Augmentation, level_drift
from stgnn.features.calendar import holiday_calendar
from stgnn.features.countries import likely_country
from stgnn.features.seasons import seasons_in
from stgnn.features.split import Split, first_from, usual_horizon
from stgnn.features.survey import sample
from stgnn.features.task import Task
from stgnn.forecasting.fitted import FittedModel
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.models.recipe import Recipe
from stgnn.network.grid import Time, TimeGrid
from stgnn.network.network import SensorNetwork
from stgnn.settings import Settings

log = logging.getLogger(__name__)

AUTO, LEADING_MODEL = "auto", "graph-wavenet"
READINGS_PER_SECOND_OF_BUDGET = 10_000
LEAST_BUDGET, MOST_BUDGET = 60, 300
WARM_START_SHARE = 0.4
"""Of the usual time limit."""
NO_COUNTRY = "none"
HOW_TO_TRAIN = {*Recipe.model_fields, *Augmentation.model_fields}
"""The settings that a warm start may change."""


class Request(Settings):
    """The model that a user asked for."""

    model: str = AUTO
    preset: str = "tuned"
    horizon: PositiveInt | None = None
    window: PositiveInt | None = None
    country: str | None = None
    seed: NonNegativeInt = 0
    changes: dict[str, Any] = {}  # noqa: RUF012  (pydantic copies defaults)

    @model_validator(mode="before")
    @classmethod
    def _a_paper_is_one_model(cls, values: dict[str, Any]) -> dict[str, Any]:
        undecided = values.get("preset") == "paper" and values.get("model", AUTO) == AUTO
        return values | {"model": LEADING_MODEL} if undecided else values

    def settings(self) -> ModelSettings:
        """For `auto`, those of its leading candidate."""
        if self.country not in (None, NO_COUNTRY):
            holiday_calendar(self.country)
        name = LEADING_MODEL if self.model == AUTO else self.model
        return MODELS[name].configure(self.preset, self.changes)

    @classmethod
    def of(cls, model: FittedModel) -> "Request":
        """The request that a model came from."""
        return cls.checked({name: model.training[name] for name in cls.model_fields})

    def going_on_from(self, parent: FittedModel) -> "Request":
        """The parent's request, with this one's seed and way of training."""
        before = Request.of(parent)
        after = before.changed(seed=self.seed, changes=before.changes | self.changes)
        own = self.model_dump(exclude={"seed", "changes"}, exclude_defaults=True)
        held = before.model_dump() | {"country": before.country or NO_COUNTRY}
        held |= before.settings().model_dump()
        for name, value in (own | after.settings().model_dump(exclude=HOW_TO_TRAIN)).items():
            if value != held[name]:
                raise StgnnError(
                    f"The model given with --from has {name} {held[name]}, and a warm start cannot "
                    f"change that to {value}. Leave the option out, or train without --from."
                )
        return after


class Limits(Settings):
    time_limit: PositiveFloat | None = None
    max_steps: PositiveInt | None = None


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
