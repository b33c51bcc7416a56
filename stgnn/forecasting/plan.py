"""From what the user asked for to what will be done, with the blanks filled from the data."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from stgnn.errors import StgnnError, some
from stgnn.features.calendar import holiday_calendar
from stgnn.features.seasons import seasons_in
from stgnn.features.split import Split, first_from, usual_horizon
from stgnn.features.task import Task
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.network.grid import Time, TimeGrid
from stgnn.network.network import SensorNetwork
from stgnn.settings import Settings

log = logging.getLogger(__name__)

AUTO, LEADING_MODEL = "auto", "graph-wavenet"
READINGS_PER_SECOND_OF_BUDGET = 10_000
LEAST_BUDGET, MOST_BUDGET = 60, 300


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
        if self.country is not None:
            holiday_calendar(self.country)
        name = LEADING_MODEL if self.model == AUTO else self.model
        return MODELS[name].configure(self.preset, self.changes)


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

    @classmethod
    def make(
        cls,
        network: SensorNetwork,
        request: Request,
        limits: Limits,
        validation_from: Time | None,
        test_from: Time | None,
    ) -> "Plan":
        settings, grid = request.settings(), network.grid
        # With a test period given, even its length must not shape the model.
        usable = network.last_reading + 1
        if (test_start := first_from(grid, test_from)) is not None:
            usable = min(usable, test_start)
        horizon = request.horizon or usual_horizon(grid, usable)
        split = Split.choose(network, horizon, validation_from, test_from)
        window = request.window or max(
            settings.least_window, min(settings.usual_window(horizon), split.validation // 4)
        )
        if window < settings.least_window:
            raise StgnnError(
                f"This {request.model} needs --window {settings.least_window} or more."
            )
        split.check(window, horizon)

        targets = tuple(network.variables("target"))
        past, known = tuple(network.variables("past")), tuple(network.variables("known"))
        holidays = ("holidays",) if request.country else ()
        if (past or known or holidays) and not settings.covariates:
            log.warning("This model and preset do not use %s.", some(past + known + holidays))
            past = known = holidays = ()
        task = Task(
            sensors=tuple(network.sensors.index),
            targets=targets,
            past=past,
            known=known,
            step=grid.step,
            timezone=grid.timezone,
            country=request.country if holidays else None,
            window=window,
            horizon=horizon,
            seasons=seasons_in(network.readings(targets, window, split.validation), grid, horizon),
        )
        if limits.time_limit is None and limits.max_steps is None:
            seconds = split.validation * len(task.sensors) // READINGS_PER_SECOND_OF_BUDGET
            limits = Limits(time_limit=min(MOST_BUDGET, max(LEAST_BUDGET, seconds)))
        return cls(request, settings, task, grid, split, limits, refreshes=test_from is None)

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
        }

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
