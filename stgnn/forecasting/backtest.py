"""Forecast from every step of a period, and score the result."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.pipeline import Features
from stgnn.features.split import first_from, issues_for
from stgnn.forecasting.fitted import FittedModel, Member
from stgnn.forecasting.issuing import issue
from stgnn.forecasting.scores import MODEL, Backtest, error_sums
from stgnn.models import MODELS
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)

Sink = Callable[[pd.DataFrame], None]


def backtest(
    model: FittedModel,
    network: SensorNetwork,
    start: Time | None = None,
    end: Time | None = None,
    sinks: Sequence[Sink] = (),
    batch_size: int | None = None,
) -> Backtest:
    """Score valid times from `start` to `end`, but none that the model has learned from."""
    model.task.check(network)
    grid, horizon = network.grid, model.task.horizon
    unseen = int(grid.floor([model.experience.until])[0]) + 1
    first = first_from(grid, start)
    stop = network.last_reading + 1
    if end is not None:
        stop = min(stop, int(grid.floor([grid.parse(end)])[0]) + 1)
    if issues := issues_for(max(0, unseen, first or 0), stop, horizon):
        if first is not None and first < unseen:
            log.warning(
                "The model was trained until %s, so scoring starts after that.", model.trained_until
            )
        return score(model, network, issues, sinks, batch_size)

    asked_too_short = not issues_for(max(0, first or 0), stop, horizon)
    if asked_too_short or model.held_out is None:
        after = "" if asked_too_short else f" after {model.trained_until}, where training ended"
        raise StgnnError(
            f"The period does not hold a whole horizon of {horizon} steps{after}. The readings run "
            f"from {grid.label(0)} to {grid.label(network.last_reading)}. Check --from and --to."
        )
    log.warning(
        "The model was trained until %s, and the period has no whole horizon after that. These "
        "are the held-out scores that it keeps from training; it keeps no forecasts. To backtest "
        "an earlier period, train with --test-from.",
        model.trained_until,
    )
    for sink in sinks:
        sink(next(issue(model, network, range(stop - 1, stop))).table(with_actual=True)[:0])
    return replace(model.held_out, held_out=True)


def score(
    model: FittedModel,
    network: SensorNetwork,
    issues: range,
    sinks: Sequence[Sink] = (),
    batch_size: int | None = None,
) -> Backtest:
    task, sums = model.task, {}
    for name, forecaster in {MODEL: model, **_baselines(model)}.items():
        sums[name] = np.zeros((task.horizon, len(task.targets), 4))
        for part in issue(forecaster, network, issues, batch_size):
            sums[name] += error_sums(part.point, part.actual)
            for sink in sinks if name == MODEL else ():
                sink(part.table(with_actual=True))
    first, last = network.grid.label(issues[0] + 1), network.grid.label(issues[-1] + task.horizon)
    return Backtest(first, last, len(issues), task.targets, sums, issues.step)


def _baselines(model: FittedModel) -> dict[str, FittedModel]:
    main, baselines = model.members[0].model, {}
    for name in ["last-value", "seasonal-naive"] if model.task.seasons else ["last-value"]:
        kind = MODELS[name]
        settings = kind.settings_class()
        features = Features(model.task, kind.needs(settings, model.task), main.features.scaler)
        member = Member(name, kind(settings, features, main.links))
        baselines[name] = replace(model, members=(member,))
    return baselines
