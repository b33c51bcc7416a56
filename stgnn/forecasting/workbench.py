"""Training candidate models on one split, and measuring each on the same validation windows."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from stgnn.errors import StgnnError, some
from stgnn.features.attributes import encode_attributes
from stgnn.features.augmentation import level_drift
from stgnn.features.graph import ModelGraph
from stgnn.features.pipeline import Features
from stgnn.features.scaling import Scaler
from stgnn.features.split import issues_for
from stgnn.features.windows import Windows
from stgnn.forecasting.fitted import Member
from stgnn.forecasting.plan import Plan
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.network.network import SensorNetwork
from stgnn.training.budget import Budget
from stgnn.training.events import Listener
from stgnn.training.loop import Stage, in_batches

VALIDATION_SENSOR_WINDOWS, LEAST_VALIDATION_WINDOWS = 200_000, 32
LEAST_READINGS_FOR_A_SCALE = 8
CATCH_UP_STEPS, CATCH_UP_RATE = 0.18, 0.3
"""As shares of the steps and the rate of the training before."""


@dataclass(frozen=True)
class Trial:
    """A trained candidate."""

    label: str
    member: Member
    forecasts: np.ndarray
    """On the validation windows."""
    error: float
    steps: int
    seconds: float
    seconds_per_forecast: float


class Workbench:
    def __init__(
        self, network: SensorNetwork, plan: Plan, listeners: Sequence[Listener] = ()
    ) -> None:
        self.plan, self.task, self.split, self.listeners = plan, plan.task, plan.split, listeners
        self.random = np.random.default_rng(plan.request.seed)
        self.stop = self.split.end if plan.refreshes else self.split.test
        # What a model may learn from ends here, whatever later code asks for.
        self.network = network.before(self.stop)
        self.graph = ModelGraph.fit(self.network, self.split.validation)
        # Edges that end before the readings do are to fail now, and not after training.
        self.graph.over(network, self.split.end - 1, self.split.end)
        self.links = self.graph.links(plan.grid.time(self.split.test))
        self.seconds_per_row = 0.0
        """What it took to prepare the inputs of one step of time."""
        self._scalers = self._fit_scalers()
        self._drift = level_drift(
            network.readings(self.task.targets, 0, self.split.validation), self.task
        )
        self._windows: dict[Hashable, Windows] = {}
        self._observed = self.network.observed_steps(0, self.stop)

        self.training = self._issues(self.task.window, self.split.validation, "training")
        validation = self._issues(self.split.validation, self.split.test, "validation")
        most = max(LEAST_VALIDATION_WINDOWS, VALIDATION_SENSOR_WINDOWS // len(self.task.sensors))
        self.validation = self.random.permutation(validation)[:most]
        """In random order, so that any first part of it is a fair sample."""
        rows = self.network.readings(self.task.targets, self.split.validation, self.split.test)
        self._validation_readings = rows

    def untrained(self, name: str, settings: ModelSettings) -> Member:
        kind = MODELS[name]
        kind.check(settings, self.task, self.links.shape[1])
        needs, scaler = kind.needs(settings, self.task), self._scalers[settings.per_sensor_scale]
        features = Features(self.task, needs, scaler, encode_attributes(self.network.sensors))
        return Member(name, kind(settings, features, self.links))

    def windows(self, member: Member) -> Windows:
        features = member.model.features
        if (key := member.inputs_key) not in self._windows:
            began, issues = time.monotonic(), issues_for(0, self.stop, self.task.horizon)
            self._windows[key] = features.windows(self.network, self.graph, issues)
            self.seconds_per_row += (time.monotonic() - began) / self.stop
        return self._windows[key]

    def seconds_per_forecast(self, member: Member) -> float:
        """For all sensors at one issue time."""
        windows, sample = (
            self.windows(member),
            in_batches(self.validation, len(self.task.sensors))[0],
        )
        member.predict(windows, sample[:1])
        began = time.monotonic()
        member.predict(windows, sample)
        return (time.monotonic() - began) / len(sample)

    def limit_validation(self, budget: Budget, seconds_each: float, share: float) -> None:
        """Keep as many validation windows as one pass over them can afford."""
        self.validation = self.validation[
            : budget.affordable(len(self.validation), seconds_each, share)
        ]

    def train(self, member: Member, budget: Budget, label: str) -> Trial:
        """Train within the budget, which also covers the validation at the end."""
        began, windows = time.monotonic(), self.windows(member)
        each = self.seconds_per_forecast(member) if budget.deadline else 0
        budget = budget.keeping_back(each * len(self.validation))
        stage = Stage(
            label,
            windows,
            self._drift,
            self.training,
            self.validation,
            budget,
            self.random,
            self.listeners,
            each,
        )
        member.model.fit(stage)
        trained = time.monotonic()
        forecasts = member.predict(windows, self.validation)
        each = (time.monotonic() - trained) / len(self.validation)
        return Trial(
            label, member, forecasts, self.error(forecasts), stage.steps, trained - began, each
        )

    def catch_up(self, trial: Trial, budget: Budget) -> int:
        """Go on training, half on the periods that were held out and half on the rest."""
        newer = self._issues(self.training[-1] + 2, self.stop, "newest")
        count = max(len(newer), len(self.training))
        issues = np.r_[np.resize(self.training, count), np.resize(newer, count)]
        stage = Stage(
            f"{trial.label}, catching up",
            self.windows(trial.member),
            self._drift,
            issues,
            self.validation[:0],
            budget,
            self.random,
            self.listeners,
            rate_share=CATCH_UP_RATE,
        )
        trial.member.model.fit(stage)
        return stage.steps

    @property
    def target_scaler(self) -> Scaler:
        """Each sensor's own centre and scale, for the targets."""
        scaler, targets = self._scalers[True], len(self.task.targets)
        return Scaler(scaler.centre[:, :targets], scaler.scale[:, :targets])

    @property
    def actual(self) -> np.ndarray:
        """What followed each validation window, as (issue, step, sensor, variable)."""
        first = self.validation + 1 - self.split.validation
        return self._validation_readings[first[:, None] + np.arange(self.task.horizon)]

    def error(self, forecasts: np.ndarray, actual: np.ndarray | None = None) -> float:
        """Validation MAE in the first target's units. Each target counts the same."""
        error = np.abs(forecasts - (self.actual if actual is None else actual))
        typical = self.target_scaler.scale.mean(axis=0)
        return float(np.nanmean(error * (typical[0] / typical)))

    def _fit_scalers(self) -> dict[bool, Scaler]:
        readings = self.network.readings(self.task.variables, 0, self.split.test)
        count = (~np.isnan(readings[: self.split.validation])).sum(axis=0)
        # Only a sensor that began late takes its scale from the validation period too.
        readings[self.split.validation :, count >= LEAST_READINGS_FOR_A_SCALE] = np.nan
        if len(empty := np.array(self.task.variables)[~count.any(axis=0)]):
            start = self.plan.grid.label(self.split.validation)
            raise StgnnError(
                f"{some(empty)} has no readings before {start}, where validation starts. "
                "Move --validation-from and --test-from later."
            )
        return {each: Scaler.fit(readings, per_sensor=each) for each in (True, False)}

    def _issues(self, start: int, stop: int, period: str) -> np.ndarray:
        """The issue positions whose horizon lies in the period, and has some reading."""
        issues = np.array(issues_for(start, stop, self.task.horizon), dtype=int)
        before, after = (
            self._observed.searchsorted(issues + n, "right") for n in (0, self.task.horizon)
        )
        if not (after > before).any():
            label = self.plan.grid.label
            raise StgnnError(
                f"There are no readings in the {period} period, from {label(start)} up to "
                f"{label(stop)}. Move --validation-from or --test-from."
            )
        return issues[after > before]
