"""Forecast from every step of a period, and score the result."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.pipeline import Features
from stgnn.features.split import first_from, issues_for
from stgnn.forecasting.fitted import FittedModel, Member
from stgnn.forecasting.intervals import DEFAULT_QUANTILES
from stgnn.forecasting.issuing import issue
from stgnn.forecasting.scores import MODEL, Backtest, terms
from stgnn.models import MODELS
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)

MAPE_FLOOR_SHARE = 0.05
"""Of the mean absolute reading. MAPE leaves out smaller readings, which would swamp it."""
Sink = Callable[[pd.DataFrame], None]


def backtest(
    model: FittedModel,
    network: SensorNetwork,
    start: Time | None = None,
    end: Time | None = None,
    sinks: Sequence[Sink] = (),
    levels: Sequence[float] = DEFAULT_QUANTILES,
    batch_size: int | None = None,
) -> Backtest:
    """Score valid times from `start` to `end`, but none that the model has learned from."""
    model.task.check(network)
    grid, horizon = network.grid, model.task.horizon
    unseen = model.first_unseen(grid)
    first = first_from(grid, start)
    stop = network.last_reading + 1
    if end is not None:
        stop = min(stop, int(grid.floor([grid.parse(end)])[0]) + 1)
    if issues := issues_for(max(0, unseen, first or 0), stop, horizon):
        if first is not None and first < unseen:
            log.warning(
                "The model was trained until %s, so scoring starts after that.", model.trained_until
            )
        return score(model, network, issues, sinks, levels, batch_size)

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
        sink(next(issue(model, network, range(stop - 1, stop), levels)).table(with_actual=True)[:0])
    return replace(model.held_out, held_out=True)


def score(
    model: FittedModel,
    network: SensorNetwork,
    issues: range,
    sinks: Sequence[Sink] = (),
    levels: Sequence[float] = DEFAULT_QUANTILES,
    batch_size: int | None = None,
    *,
    baselines: bool = True,
) -> Backtest:
    task, floor = model.task, MAPE_FLOOR_SHARE * model.experience.size
    by_step: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(float))
    by_sensor: dict[str, Any] = defaultdict(float)
    by_hour: dict[str, Any] = defaultdict(lambda: np.zeros((24, len(task.targets))))
    steps = issues[-1] - issues[0] + task.horizon
    by_time = {term: np.zeros((steps, len(task.targets))) for term in ("count", "absolute")}
    for part in issue(model, network, issues, levels, batch_size):
        for sink in sinks:
            sink(part.table(with_actual=True))
        hours = part.span.recent.hours(part.issues)
        for term, values in terms(part.point, part.actual, floor, part.quantiles):
            over_sensors = values.sum(axis=2)
            by_step[MODEL][term] += over_sensors.sum(axis=0)
            by_sensor[term] += values.sum(axis=0).sum(axis=0)
            np.add.at(by_hour[term], hours, over_sensors)
            if term in by_time:
                times = (part.issues - issues[0])[:, None] + np.arange(task.horizon)
                np.add.at(by_time[term], times, over_sensors)
    sensors = part.span.sensors.tolist()
    for name, baseline in _baselines(model).items() if baselines else ():
        for part in issue(baseline, network, issues, levels=()):
            for term, values in terms(part.point, part.actual, floor, {}):
                by_step[name][term] += values.sum(axis=0).sum(axis=1)
    return Backtest(
        start=network.grid.label(issues[0] + 1),
        end=network.grid.label(issues[-1] + task.horizon),
        issues=len(issues),
        variables=list(task.targets),
        sensors=sensors,
        mape_floor=floor.tolist(),
        step_sums={name: dict(sums) for name, sums in by_step.items()},
        sensor_sums=dict(by_sensor),
        hour_sums=dict(by_hour),
        time_sums=by_time,
        every=issues.step,
    )


def _baselines(model: FittedModel) -> dict[str, FittedModel]:
    main, baselines = model.members[0].model, {}
    for name in ["last-value", "seasonal-naive"] if model.task.seasons else ["last-value"]:
        kind = MODELS[name]
        settings = kind.settings_class()
        features = Features(model.task, kind.needs(settings, model.task), main.features.scaler)
        member = Member(name, kind(settings, features, main.links))
        baselines[name] = replace(model, members=(member,))
    return baselines
