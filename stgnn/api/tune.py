"""A search for better settings, with Optuna. It scores on validation, and never sees the test."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import optuna
import pandas as pd

from stgnn.api.forecaster import Forecaster, as_network, check_model_target
from stgnn.api.inputs import Data, File
from stgnn.errors import StgnnError
from stgnn.forecasting.fitting import validation_error
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.request import AUTO, Limits
from stgnn.models import MODELS
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.tracking.runs import Run
from stgnn.training.budget import Budget
from stgnn.training.events import Listener, Progress
from stgnn.training.loop import VALIDATIONS
from stgnn.training.optimiser import NotFinite

log = logging.getLogger(__name__)

SEARCH_SHARE = 0.75
"""Of the time limit. The rest trains the best settings."""
WHOLE_TRIALS = 10
"""A trial may take this fraction of the search. Pruned ones leave time for more."""
UNPRUNED_TRIALS = 3


@dataclass(frozen=True)
class Tuning:
    best: dict[str, Any]
    """The settings that validated best, as `Forecaster` and `--set` take them."""
    trials: pd.DataFrame
    model: Forecaster
    """Trained with those settings."""
    run_id: str | None


def tune(
    network: Data,
    model: str = "graph-wavenet",
    *,
    time_limit: float = 600,
    trials: int | None = None,
    max_steps: int | None = None,
    validation_from: Time | None = None,
    test_from: Time | None = None,
    out: File | None = None,
    track: bool = True,
    listeners: Sequence[Listener] = (),
    started: float | None = None,
    **options: Any,
) -> Tuning:
    """Search for at most `trials` trials, and then train the best, all within `time_limit`.

    The first trial is the preset itself. `max_steps` bounds each training. `options` are
    `Forecaster`'s, and a setting given there is not searched.
    """
    limits = Limits.checked({"time_limit": time_limit, "max_steps": max_steps})
    started = started or time.monotonic()
    request = Forecaster(model, **options).request
    preset = dict(request.settings())
    # A range that leaves out the preset's own value was made for another recipe.
    space = {
        name: (low, high)
        for name, (low, high) in ({} if model == AUTO else MODELS[model].search_space).items()
        if name not in request.changes and low <= preset[name] <= high
    }
    if not space:
        raise StgnnError(f"{model} has no settings to search. Name another with --model.")
    check_model_target(out)
    network = as_network(network)
    plan = Plan.make(network, request, limits, validation_from, test_from)
    with Run(network, plan, enabled=track) as run:
        budget = Budget(started + SEARCH_SHARE * time_limit, max_steps)
        study = _Search(network, plan, space, budget, run, listeners).run(trials)
        best = study.best_params
        run.log_result(study.best_value, {f"best.{name}": value for name, value in best.items()})
    forecaster = Forecaster(model, **options | best).fit(
        network,
        validation_from=validation_from,
        test_from=test_from,
        time_limit=time_limit,
        max_steps=max_steps,
        out=out,
        track=track,
        listeners=listeners,
        started=started,
    )
    rows = (
        {
            "trial": it.number,
            "state": it.state.name.lower(),
            "validation_mae": it.value,
            **it.params,
        }
        for it in study.trials
    )
    return Tuning(best, pd.DataFrame(rows), forecaster, run.id)


@dataclass
class _Search:
    network: SensorNetwork
    plan: Plan
    space: dict[str, tuple[float, float]]
    budget: Budget
    parent: Run
    listeners: Sequence[Listener]

    def run(self, most_trials: int | None) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=self.plan.request.seed),
            pruner=optuna.pruners.MedianPruner(UNPRUNED_TRIALS, n_warmup_steps=VALIDATIONS // 3),
        )
        study.enqueue_trial({name: getattr(self.plan.settings, name) for name in self.space})
        seconds = (self.budget.seconds_left or 0) / min(WHOLE_TRIALS, most_trials or WHOLE_TRIALS)

        def stop_when_due(study: optuna.Study, _: object) -> None:
            if (self.budget.seconds_left or 0) <= 0.8 * seconds:
                study.stop()

        study.optimize(
            lambda trial: self._try(trial, seconds), most_trials, callbacks=[stop_when_due]
        )
        if not any(trial.state == optuna.trial.TrialState.COMPLETE for trial in study.trials):
            raise StgnnError(
                "No trial had a finite loss. Look for absurd readings with `stgnn inspect`."
            )
        return study

    def _try(self, trial: optuna.Trial, seconds: float) -> float:
        values = {
            name: trial.suggest_int(name, int(low), int(high), log=True)
            if isinstance(low, int)
            else trial.suggest_float(name, low, high, log=True)
            for name, (low, high) in self.space.items()
        }
        plan, budget = self.plan.with_changes(values), self.budget.first(seconds)

        def prune(progress: Progress) -> None:
            # Trials differ in speed, so they are compared at the same share of their time.
            stage = round(progress.done * VALIDATIONS)
            if progress.validation_error is not None and stage > max(reported):
                reported.append(stage)
                trial.report(progress.validation_error, stage)
                if progress.done < 1 and trial.should_prune():
                    raise optuna.TrialPruned

        reported = [-1]
        with self.parent.child(plan, stopped_by=optuna.TrialPruned) as run:
            try:
                error = validation_error(self.network, plan, budget, [*self.listeners, run, prune])
            except NotFinite as diverged:
                raise optuna.TrialPruned from diverged
            run.log_result(error)
        log.info("Trial %d: validation MAE %.4g.", trial.number, error)
        return error
