"""Carry out a plan: train, calibrate, score on the test period, and catch up with new data."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from stgnn.forecasting.backtest import score
from stgnn.forecasting.challenge import challenge
from stgnn.forecasting.fitted import Experience, FittedModel, history_of
from stgnn.forecasting.held_out import SECONDS_PER_VALUE, HeldOut
from stgnn.forecasting.intervals import Calibration
from stgnn.forecasting.late_sensors import final_experience, with_late_scales
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.recent import Recent
from stgnn.forecasting.request import AUTO
from stgnn.forecasting.selection import Choice, choose
from stgnn.forecasting.warm_start import warm_start
from stgnn.forecasting.workbench import CATCH_UP_STEPS, Workbench
from stgnn.models import MODELS
from stgnn.network.network import SensorNetwork
from stgnn.training.budget import Budget
from stgnn.training.events import Listener
from stgnn.training.interrupt import interrupted
from stgnn.training.stage import Setup

log = logging.getLogger(__name__)

VALIDATION_PASS_SHARE, TEST_SHARE = 0.03, 0.12
"""Of the time limit, at most."""
AUTO_COST = 3
"""What its forecasts are expected to take, beside those of a plain network."""
MARGIN = 1.15


def fit(network: SensorNetwork, plan: Plan, budget: Budget, setup: Setup) -> FittedModel:
    """After Ctrl-C it gives the best model so far, which is marked as `interrupted`."""
    with torch.random.fork_rng(devices=[]):
        bench = Workbench(network, plan, setup)
        choice = _train(bench, budget)
        fitted, split = _assemble(bench, choice), plan.split
        steps = sum(trial.steps for trial in choice.trials)
        held_out = HeldOut(bench, sum(trial.seconds_per_forecast for trial in choice.trials))
        last = plan.refreshes * CATCH_UP_STEPS * sum(trial.seconds for trial in choice.trials)

        catches_up_first = len(plan.catch_ups) > plan.refreshes
        if catches_up_first and not interrupted():
            later = min(MARGIN * held_out.seconds() + last, 0.6 * (budget.seconds_left or 0))
            spare = budget.after(steps)
            spare = replace(spare, steps=spare.steps and spare.steps // len(plan.catch_ups))
            steps += _catch_up(bench, choice, spare.keeping_back(later), split.test)
        if not interrupted():
            # The score matters more than the last few steps of catching up.
            later = min(last, 0.7 * (budget.seconds_left or 0))
            fitted = _scored(fitted, network, held_out, budget.keeping_back(later))
        if plan.refreshes and not interrupted():
            choice = with_late_scales(choice, bench.survey)
            experience = final_experience(plan, bench.survey)
            fitted = replace(fitted, members=choice.members, experience=experience)
            steps += _catch_up(bench, choice, budget.after(steps), split.end)
    outcome = {"steps": steps, "validation_mae": bench.error(choice.forecasts), **choice.story}
    if interrupted():
        outcome["interrupted"] = True
    return replace(fitted, training=plan.facts() | outcome | fitted.training)


def validation_error(
    network: SensorNetwork, plan: Plan, budget: Budget, listeners: Sequence[Listener] = ()
) -> float:
    """Train the plan's model only to see how it validates."""
    with torch.random.fork_rng(devices=[]):
        bench = Workbench(network, replace(plan, refreshes=False), Setup(listeners))
        member = bench.untrained(plan.request.model, plan.settings)
        return bench.train(member, budget, member.name).error


def _train(bench: Workbench, budget: Budget) -> Choice:
    """Train the plan's model, or choose one, and leave time and steps for what comes after."""
    plan = bench.plan
    auto = plan.request.model == AUTO
    # For `auto`, a plain network stands in for the members to come, to foresee their cost.
    name = "stid" if auto else plan.request.model
    member = bench.untrained(name, MODELS[name].configure("tuned", {}) if auto else plan.settings)
    if budget.seconds_left is not None:
        each = bench.seconds_per_forecast(member) * (AUTO_COST if auto else 1)
        bench.limit_validation(budget, each, VALIDATION_PASS_SHARE / (4 if auto else 1))
        scoring = min(MARGIN * HeldOut(bench, each).seconds(), TEST_SHARE * budget.seconds_left)
        budget = budget.keeping_back(scoring + 2 * SECONDS_PER_VALUE * bench.actual.size)
    # The trials that `auto` drops need no catching up.
    catching_up = len(plan.catch_ups) * CATCH_UP_STEPS * (0.75 if auto else 1)
    budget = budget.share(1 / (1 + catching_up))
    if plan.parent:
        return warm_start(bench, plan.parent, budget)
    return choose(bench, budget) if auto else Choice([bench.train(member, budget, member.name)])


def _assemble(bench: Workbench, choice: Choice) -> FittedModel:
    plan, task, scaler = bench.plan, bench.task, bench.target_scaler
    experience = Experience.of(bench.survey.tally, plan.grid.time(plan.split.test - 1), scaler)
    bench.release()
    if plan.parent and not _validates_anew(plan, plan.parent):
        calibration = plan.parent.calibration.for_sensors(
            plan.parent.task.ids.get_indexer(task.ids)
        )
    else:
        issues, history = bench.validation, history_of(choice.members)
        recent = Recent(bench.network, task, task.ids, issues, history)
        calibration = Calibration.fit(
            (bench.actual - choice.forecasts) / scaler.scale,
            recent.situation(issues, choice.forecasts, scaler),
            issues,
            pooled=getattr(plan.settings, "spatial", "none") != "none",
        )
    source = bench.network.source
    return FittedModel(task, choice.members, bench.graph, calibration, experience, source)


def _validates_anew(plan: Plan, parent: FittedModel) -> bool:
    """Errors on readings that the parent learned from would make the intervals too narrow."""
    return plan.split.validation >= parent.first_unseen(plan.grid)


def _scored(
    fitted: FittedModel, network: SensorNetwork, held_out: HeldOut, budget: Budget
) -> FittedModel:
    """With its scores on as many of the test's issue times as there is time for."""
    if issues := held_out.affordable(budget):
        fitted = replace(fitted, held_out=score(fitted, network, issues))
    else:
        log.warning("The test period is shorter than the horizon, so it was not scored.")
    if rival := held_out.bench.plan.rival:
        fitted = replace(fitted, training={"challenge": challenge(fitted, rival, network, issues)})
    return fitted


def _catch_up(bench: Workbench, choice: Choice, budget: Budget, stop: int) -> int:
    """Each member gets a part of the time that is in step with what its training took."""
    steps, waiting = 0, sum(trial.seconds for trial in choice.trials)
    for trial in choice.trials:
        part = budget.share(min(1, trial.seconds / max(waiting, 1e-9)))
        waiting -= trial.seconds
        count = math.ceil(CATCH_UP_STEPS * trial.steps)
        if budget.steps is not None and bench.plan.request.model != AUTO:
            count = budget.steps
        if interrupted():
            break
        if part.seconds_left is not None and part.seconds_left < trial.seconds / (trial.steps or 1):
            if trial.member.model.size:
                log.warning("%s had no time to learn from the newest readings.", trial.label)
        elif count or not trial.steps:
            steps += bench.catch_up(trial, Budget(part.deadline, count or None), stop)
    bench.release()
    return steps
