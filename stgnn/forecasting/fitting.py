"""Carry out a plan: train, calibrate, score on the test period, and catch up with new data."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from stgnn.errors import StgnnError, some
from stgnn.features.graph import ModelGraph
from stgnn.features.pipeline import Features
from stgnn.features.scaling import Scaler
from stgnn.features.split import issues_for
from stgnn.forecasting.backtest import score
from stgnn.forecasting.fitted import Experience, FittedModel, Member
from stgnn.forecasting.intervals import Calibration
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.scores import Backtest
from stgnn.models import MODELS
from stgnn.network.network import SensorNetwork
from stgnn.training.budget import Budget
from stgnn.training.events import Listener
from stgnn.training.loop import VALIDATIONS, Stage, in_batches, mean_error

log = logging.getLogger(__name__)

VALIDATION_SHARE, TEST_SHARE, REFRESH_SHARE = 0.06, 0.12, 0.15
"""Of the budget, at most."""
REFRESH_RATE_SHARE = 0.3
VALIDATION_SENSOR_WINDOWS = 150_000
SCORING_SECONDS_PER_FORECAST = 1.5e-7
MARGIN = 1.2


def fit(
    network: SensorNetwork, plan: Plan, budget: Budget, listeners: Sequence[Listener] = ()
) -> FittedModel:
    with torch.random.fork_rng():
        torch.manual_seed(plan.request.seed)
        return _Fit(network, plan, budget, listeners).run()


def untrained_member(network: SensorNetwork, plan: Plan, graph: ModelGraph) -> Member:
    """The plan's model, with its scaler fitted to the training period."""
    task, name = plan.task, plan.request.model
    kind, links = MODELS[name], graph.links(plan.grid.time(plan.split.test))
    kind.check(plan.settings, task, links.shape[1])
    readings = network.readings(task.variables, 0, plan.split.validation)
    if len(empty := np.array(task.variables)[np.isnan(readings).all(axis=(0, 1))]):
        raise StgnnError(
            f"{some(empty)} has no readings before {plan.grid.label(plan.split.validation)}, "
            "where validation starts. Move --validation-from and --test-from later."
        )
    scaler = Scaler.fit(readings, per_sensor=plan.settings.per_sensor_scale)
    features = Features(task, kind.needs(plan.settings, task), scaler)
    return Member(name, kind(plan.settings, features, links))


class _Fit:
    def __init__(
        self, network: SensorNetwork, plan: Plan, budget: Budget, listeners: Sequence[Listener]
    ) -> None:
        self.network, self.plan, self.budget, self.listeners = network, plan, budget, listeners
        self.task, self.split = plan.task, plan.split
        self.random = np.random.default_rng(plan.request.seed)
        self.graph = ModelGraph.fit(network, self.split.validation)
        self.member = untrained_member(network, plan, self.graph)
        self.model = self.member.model

        began = time.monotonic()
        stop = self.split.end if plan.refreshes else self.split.test
        # What the model may learn from ends here, whatever later code asks for.
        allowed = network.before(stop)
        self.windows = self.model.features.windows(
            allowed, self.graph, issues_for(0, stop, self.task.horizon)
        )
        self.seconds_per_step = (time.monotonic() - began) / stop

    def run(self) -> FittedModel:
        task, split = self.task, self.split
        training = self._issues(task.window, split.validation, "training")
        validation = self._issues(split.validation, split.test, "validation")
        test = issues_for(split.test, split.end, task.horizon)

        each = self._seconds_per_forecast(validation)
        wanted = min(len(validation), max(32, VALIDATION_SENSOR_WINDOWS // len(task.sensors)))
        count = self.budget.affordable(wanted, each * VALIDATIONS, VALIDATION_SHARE)
        validation = np.sort(self.random.permutation(validation)[:count])
        test, scoring_seconds = self._affordable_test(test, each)
        budget = self.budget.keeping_back(MARGIN * (2 * count * each + scoring_seconds))

        first = budget.share(1 - REFRESH_SHARE) if self.plan.refreshes else budget
        stage = Stage(
            "training", self.windows, training, validation, first, self.random, self.listeners
        )
        self.model.fit(stage)
        calibration, validation_mae = self._calibrate(validation)
        fitted = FittedModel(
            task,
            (self.member,),
            self.graph,
            calibration,
            self._experience(split.test),
            self.network.source,
        )
        held_out = self._score(fitted, test)
        steps = stage.steps
        if self.plan.refreshes:
            steps += self._refresh(training, steps)
            fitted = replace(fitted, experience=self._experience(split.end))
        outcome = self.plan.facts() | {"steps": steps, "validation_mae": validation_mae}
        return replace(fitted, training=outcome, held_out=held_out)

    def _issues(self, start: int, stop: int, period: str) -> np.ndarray:
        issues = self.windows.with_targets(issues_for(start, stop, self.task.horizon))
        if not len(issues):
            label = self.plan.grid.label
            raise StgnnError(
                f"There are no readings in the {period} period, from {label(start)} up to "
                f"{label(stop)}. Move --validation-from or --test-from."
            )
        return issues

    def _seconds_per_forecast(self, issues: np.ndarray) -> float:
        if self.budget.deadline is None:
            return 0.0
        sample = in_batches(issues, len(self.task.sensors))[0]
        mean_error(self.model, self.windows, sample[:1])
        began = time.monotonic()
        mean_error(self.model, self.windows, sample)
        return (time.monotonic() - began) / len(sample)

    def _affordable_test(self, issues: range, each: float) -> tuple[range, float]:
        """As many of the test's issue times as there is time for, and the seconds for them."""
        if not issues:
            return issues, 0.0
        task = self.task
        each += SCORING_SECONDS_PER_FORECAST * len(task.sensors) * task.horizon * len(task.targets)
        every = math.ceil(len(issues) / self.budget.affordable(len(issues), each, TEST_SHARE))
        # A stride that divides the day would score the same few hours again and again.
        while every > 1 and math.gcd(every, 2 * 3 * 5 * 7) > 1:
            every += 1
        preparing = self.seconds_per_step * (2 * len(issues) + self.model.features.history)
        return issues[::every], preparing + len(issues[::every]) * each

    def _calibrate(self, issues: np.ndarray) -> tuple[Calibration, float]:
        scaler = self.model.features.scaler
        actual = scaler.restore(self.windows.batch(issues).actual.numpy().transpose(1, 2, 0, 3))
        errors = actual - self.member.predict(self.windows, issues)
        calibration = Calibration.fit(errors, scaler.scale[:, : len(self.task.targets)])
        return calibration, float(np.nanmean(np.abs(errors)))

    def _score(self, fitted: FittedModel, issues: range) -> Backtest | None:
        if not issues:
            log.warning("The test period is shorter than the horizon, so it was not scored.")
            return None
        return score(fitted, self.network, issues)

    def _refresh(self, training: np.ndarray, steps_so_far: int) -> int:
        """Go on training, half on the periods that were held out and half on the rest."""
        newer = self._issues(training[-1] + 2, self.split.end, "newest")
        older = self.random.choice(training, max(len(newer), len(training)))
        issues = np.r_[older, np.resize(newer, len(older))]
        steps = math.ceil(steps_so_far * REFRESH_SHARE / (1 - REFRESH_SHARE))
        if self.budget.steps:
            steps = self.budget.steps - steps_so_far
        if steps < 1:
            return 0
        budget = Budget(self.budget.deadline, steps)
        stage = Stage(
            "catching up",
            self.windows,
            issues,
            newer[:0],
            budget,
            self.random,
            self.listeners,
            REFRESH_RATE_SHARE,
        )
        self.model.fit(stage)
        return stage.steps

    def _experience(self, stop: int) -> Experience:
        readings = self.network.readings(self.task.targets, 0, stop)
        return Experience.of(readings, self.plan.grid.time(stop - 1))
