"""Training candidate models on one split, and measuring each on the same validation windows."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from stgnn.errors import StgnnError, some
from stgnn.features.attributes import encode_attributes
from stgnn.features.graph import ModelGraph
from stgnn.features.history import History
from stgnn.features.pipeline import Features
from stgnn.features.scaling import Scaler
from stgnn.features.split import issues_for
from stgnn.features.survey import Survey
from stgnn.features.windows import Windows, in_batches
from stgnn.forecasting.fitted import Member
from stgnn.forecasting.likeness import Likeness
from stgnn.forecasting.plan import Plan
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.models.neural import NeuralModel
from stgnn.network.network import SensorNetwork
from stgnn.training.budget import Budget
from stgnn.training.stage import Setup, Stage, seed_of
from stgnn.training.supply import Supply

VALIDATION_SENSOR_WINDOWS, LEAST_VALIDATION_WINDOWS = 200_000, 32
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
    def __init__(self, network: SensorNetwork, plan: Plan, setup: Setup | None = None) -> None:
        self.plan, self.task, self.split, self.setup = plan, plan.task, plan.split, setup or Setup()
        self.stop = self.split.end if plan.refreshes else self.split.test
        # What a model may learn from ends here, whatever later code asks for.
        self.network = network.before(self.stop)
        self.graph = ModelGraph.fit(self.network, self.split.validation)
        # Edges that end before the readings do are to fail now, and not after training.
        self.graph.over(network, np.array([self.split.end - 1]))
        self.links = self.graph.links(plan.grid.time(self.split.test))
        self.survey = Survey.of(self.network, self.task, self.split, self.stop)
        if len(empty := np.array(self.task.variables)[~self.survey.in_training.any(axis=0)]):
            raise StgnnError(
                f"{some(empty)} has no readings before {plan.grid.label(self.split.validation)}, "
                "where validation starts. Move --validation-from and --test-from later."
            )
        self.supply = Supply(self.network, self.graph, self.links, plan.drift)
        self.seconds_per_row = 0.0
        """What it took to prepare the inputs of one step of time."""
        self._windows: tuple[Hashable, Windows] | None = None
        self._observed = self.network.observed_steps(0, self.stop)

        self.training = self._issues(self.task.window, self.split.validation, "training")
        validation = self._issues(self.split.validation, self.split.test, "validation")
        most = max(LEAST_VALIDATION_WINDOWS, VALIDATION_SENSOR_WINDOWS // len(self.task.sensors))
        self.validation = np.random.default_rng(plan.request.seed).permutation(validation)[:most]
        """In random order, so that any first part of it is a fair sample."""
        ahead = self.validation[:, None] + np.arange(1, self.task.horizon + 1)
        self.actual = History(self.network, self.task.ids, self.task.targets, ahead).at(ahead)
        """What followed each validation window, as (issue, step, sensor, variable)."""
        if method := getattr(plan.settings, "embedding", None):
            # Left until it is needed, it could take all of the first trial's share of the time.
            self.likeness.directions(method)

    def untrained(self, name: str, settings: ModelSettings, label: str = "") -> Member:
        """The label and the plan's seed decide its first weights."""
        kind, settings = MODELS[name], settings.for_network(len(self.task.sensors))
        kind.check(settings, self.task, self.links.shape[1])
        scaler = self.survey.moments.scaler(per_sensor=settings.per_sensor_scale)
        attributes = encode_attributes(self.network.sensors)
        features = Features(self.task, kind.needs(settings, self.task), scaler, attributes)
        torch.default_generator.manual_seed(seed_of(self.plan.request.seed, label))
        model = kind(settings, features, self.links)
        if isinstance(model, NeuralModel) and not self.plan.parent:
            self.likeness.start(model)
        return Member(name, model)

    def seconds_per_forecast(self, member: Member) -> float:
        """For all sensors at one issue time."""
        windows = self._validation_windows(member)
        sample = in_batches(self.validation, len(self.task.sensors))[0]
        member.predict(windows, sample[:1])
        began = time.monotonic()
        member.predict(windows, sample)
        return (time.monotonic() - began) / len(sample)

    def limit_validation(self, budget: Budget, seconds_each: float, share: float) -> None:
        """Keep as many validation windows as one pass over them can afford."""
        count = budget.affordable(len(self.validation), seconds_each, share)
        self.validation, self.actual = self.validation[:count], self.actual[:count]

    def train(self, member: Member, budget: Budget, label: str, *, since: int = 0) -> Trial:
        """Train within the budget, which also covers the validation at the end.

        For a member that has already learned from the positions before `since`, it is a warm start.
        """
        windows = self._validation_windows(member)
        each = self.seconds_per_forecast(member) if budget.deadline else 0
        stage = self._stage(label, member, budget.keeping_back(each * len(self.validation)))
        stage.validation, stage.validation_windows = self.validation, windows
        stage.seconds_per_forecast = each
        if since:
            stage.all_issues = _half_newer(self.training, since - self.task.horizon)
            stage.rate_share = CATCH_UP_RATE
        stage.run()
        trained = time.monotonic()
        forecasts = member.predict(windows, self.validation)
        each = (time.monotonic() - trained) / len(self.validation)
        error = self.error(forecasts)
        return Trial(label, member, forecasts, error, stage.steps, stage.seconds, each)

    def catch_up(self, trial: Trial, budget: Budget, stop: int) -> int:
        """Go on training, half on the periods before `stop` that were held out."""
        newer = self._issues(self.training[-1] + 2, stop, "newest")
        again = " again" * (stop != self.plan.catch_ups[0])
        stage = self._stage(f"{trial.label}, catching up{again}", trial.member, budget)
        stage.all_issues = _half_newer(np.r_[self.training, newer], newer[0])
        stage.rate_share = CATCH_UP_RATE
        stage.run()
        return stage.steps

    def release(self) -> None:
        """Free the inputs that are held, for what comes after training."""
        self._windows = None
        self.supply.release()

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.supply.linked, self.plan.request.seed)

    @cached_property
    def target_scaler(self) -> Scaler:
        """Each sensor's own centre and scale, for the targets."""
        return self.survey.moments.scaler(per_sensor=True).first(len(self.task.targets))

    def error(self, forecasts: np.ndarray, windows: np.ndarray | slice = slice(None)) -> float:
        """Validation MAE in the first target's units. Each target counts the same."""
        error = np.abs(forecasts[windows] - self.actual[windows])
        typical = self.target_scaler.scale.mean(axis=0)
        return float(np.nanmean(error * (typical[0] / typical)))

    def _stage(self, label: str, member: Member, budget: Budget) -> Stage:
        seed = seed_of(self.plan.request.seed, label)
        return Stage(label, member.model, self.supply, self.training, budget, seed, self.setup)

    def _validation_windows(self, member: Member) -> Windows:
        features = member.model.features
        if self._windows is None or self._windows[0] != features.key:
            self._windows, began = None, time.monotonic()
            windows = features.windows(self.network, self.graph, self.validation)
            each = (time.monotonic() - began) / len(windows.positions)
            self._windows = features.key, windows
            self.seconds_per_row = max(self.seconds_per_row, each)
        return self._windows[1]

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


def _half_newer(issues: np.ndarray, first_new: int) -> np.ndarray:
    """Repeat the older or the newer issue positions until they are as many."""
    parts = [
        part for part in (issues[issues < first_new], issues[issues >= first_new]) if len(part)
    ]
    return np.concatenate([np.resize(part, max(map(len, parts))) for part in parts])
