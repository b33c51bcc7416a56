"""Carry out a plan: train, calibrate, score on the test period, and catch up with new data."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import torch

from stgnn.features.split import issues_for
from stgnn.forecasting.backtest import score
from stgnn.forecasting.fitted import Experience, FittedModel, history_of
from stgnn.forecasting.intervals import Calibration
from stgnn.forecasting.plan import AUTO, Plan
from stgnn.forecasting.recent import Recent
from stgnn.forecasting.scores import Backtest
from stgnn.forecasting.selection import Choice, choose
from stgnn.forecasting.workbench import CATCH_UP_STEPS, Workbench
from stgnn.models import MODELS
from stgnn.network.network import SensorNetwork
from stgnn.training.budget import Budget
from stgnn.training.events import Listener

log = logging.getLogger(__name__)

VALIDATION_PASS_SHARE, TEST_SHARE = 0.01, 0.12
"""Of the time limit, at most."""
SCORING_SECONDS_PER_VALUE = 3e-7
"""Beside the model's own time: the baselines, the intervals and the sums."""
MEMBERS_TO_EXPECT = 3
MARGIN = 1.15
SHORT_STRIDE = 5


def fit(
    network: SensorNetwork, plan: Plan, budget: Budget, listeners: Sequence[Listener] = ()
) -> FittedModel:
    with _seeded(plan):
        bench = Workbench(network, plan, listeners)
        choice = _train(bench, budget)
        fitted = _assemble(bench, choice)
        steps = sum(trial.steps for trial in choice.trials)
        if plan.refreshes:
            later = CATCH_UP_STEPS * sum(trial.seconds for trial in choice.trials)
            # The score matters more than the last few steps of catching up.
            first = budget.keeping_back(min(later, 0.7 * (budget.seconds_left or 0)))
            held_out = _score(fitted, network, bench, choice, first)
            steps += _catch_up(bench, choice, budget)
        else:
            if plan.settings.learns_from_validation:
                later = _scoring_seconds(bench, _seconds_per_forecast(choice))
                first = budget.keeping_back(min(later, 0.5 * (budget.seconds_left or 0)))
                steps += _catch_up(bench, choice, first)
            held_out = _score(fitted, network, bench, choice, budget)
    outcome = {"steps": steps, "validation_mae": bench.error(choice.forecasts), **choice.story}
    return replace(
        fitted,
        # A sensor that began in the test period has no scale of its own, so it stays new.
        experience=replace(_experience(bench, bench.stop), seen=fitted.experience.seen),
        training=plan.facts() | outcome,
        held_out=held_out,
    )


def validation_error(
    network: SensorNetwork, plan: Plan, budget: Budget, listeners: Sequence[Listener] = ()
) -> float:
    """Train the plan's model only to see how it validates."""
    with _seeded(plan):
        bench = Workbench(network, replace(plan, refreshes=False), listeners)
        member = bench.untrained(plan.request.model, plan.settings)
        return bench.train(member, budget, member.name).error


@contextmanager
def _seeded(plan: Plan) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(plan.request.seed)
        yield


def _train(bench: Workbench, budget: Budget) -> Choice:
    """Train the plan's model, or choose one, and leave time and steps for what comes after."""
    plan = bench.plan
    auto = plan.request.model == AUTO
    if auto:
        # A plain network stands in for the members to come, to foresee what they will cost.
        member = bench.untrained("stid", MODELS["stid"].configure("tuned", {}))
    else:
        member = bench.untrained(plan.request.model, plan.settings)
    if budget.seconds_left is not None:
        each = bench.seconds_per_forecast(member) * (2 * MEMBERS_TO_EXPECT if auto else 1)
        bench.limit_validation(budget, each, VALIDATION_PASS_SHARE * (1 if auto else 3))
        scoring = min(_scoring_seconds(bench, each), TEST_SHARE * budget.seconds_left)
        budget = budget.keeping_back(scoring + _seconds_for_values(bench, len(bench.validation)))
    if plan.refreshes or plan.settings.learns_from_validation:
        # The trials that `auto` drops need no catching up.
        budget = budget.share(1 / (1 + CATCH_UP_STEPS * (0.7 if auto else 1)))
    return choose(bench, budget) if auto else Choice([bench.train(member, budget, member.name)])


def _assemble(bench: Workbench, choice: Choice) -> FittedModel:
    task, scaler, issues = bench.task, bench.target_scaler, bench.validation
    span = range(issues.min(), issues.max() + 1)
    members = tuple(trial.member for trial in choice.trials)
    recent = Recent(bench.network, task, pd.Index(task.sensors), span, history_of(members))
    errors = (recent.actual(issues) - choice.forecasts) / scaler.scale
    calibration = Calibration.fit(
        errors, recent.situation(issues, choice.forecasts, scaler), issues
    )
    experience = _experience(bench, bench.split.test)
    return FittedModel(task, members, bench.graph, calibration, experience, bench.network.source)


def _catch_up(bench: Workbench, choice: Choice, budget: Budget) -> int:
    """Each member gets a part of the time that is in step with what its training took."""
    steps, waiting = 0, sum(trial.seconds for trial in choice.trials)
    for trial in choice.trials:
        part = budget.share(min(1, trial.seconds / max(waiting, 1e-9)))
        waiting -= trial.seconds
        count = math.ceil(CATCH_UP_STEPS * trial.steps)
        if budget.steps is not None and not choice.story:
            count = budget.steps - trial.steps
        if part.seconds_left is not None and part.seconds_left < trial.seconds / (trial.steps or 1):
            if trial.member.model.size:
                log.warning("%s had no time to learn from the newest readings.", trial.label)
        elif count or not trial.steps:
            steps += bench.catch_up(trial, Budget(part.deadline, count or None))
    return steps


def _score(
    fitted: FittedModel, network: SensorNetwork, bench: Workbench, choice: Choice, budget: Budget
) -> Backtest | None:
    """Score as many of the test's issue times as there is time for."""
    if not (issues := _test_issues(bench)):
        log.warning("The test period is shorter than the horizon, so it was not scored.")
        return None
    seconds = _scoring_seconds(bench, _seconds_per_forecast(choice)) / MARGIN
    every = math.ceil(len(issues) / budget.affordable(len(issues), seconds / len(issues)))
    # A long stride that divides the day would score the same few hours again and again.
    while every > SHORT_STRIDE and math.gcd(every, 2 * 3 * 5 * 7) > 1:
        every += 1
    return score(fitted, network, issues[::every])


def _experience(bench: Workbench, stop: int) -> Experience:
    readings = bench.network.readings(bench.task.targets, 0, stop)
    return Experience.of(readings, bench.plan.grid.time(stop - 1), bench.target_scaler)


def _test_issues(bench: Workbench) -> range:
    return issues_for(bench.split.test, bench.split.end, bench.task.horizon)


def _seconds_per_forecast(choice: Choice) -> float:
    return sum(trial.seconds_per_forecast for trial in choice.trials)


def _scoring_seconds(bench: Workbench, each: float) -> float:
    count = len(_test_issues(bench))
    return MARGIN * (count * (each + 2 * bench.seconds_per_row) + _seconds_for_values(bench, count))


def _seconds_for_values(bench: Workbench, issues: int) -> float:
    task = bench.task
    return SCORING_SECONDS_PER_VALUE * issues * len(task.sensors) * task.horizon * len(task.targets)
