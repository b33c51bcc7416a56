"""The accuracy that a model loses when one sensor goes silent."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.features.split import TEST_SHARE, issues_for
from stgnn.features.task import aligned
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.hiding import forecasts_without, no_readings
from stgnn.network.network import SensorNetwork

SENSOR_WINDOWS = 3_000_000
"""Each silenced sensor costs a forecast of the whole network at each issue time."""
FEWEST_ISSUES, MOST_ISSUES, FEWEST_SENSORS = 16, 256, 8


@dataclass(frozen=True)
class Silence:
    rises: pd.DataFrame
    """`sensor_id`, `variable`, `others_mae_rise`, its `standard_error`, and `own_mae_rise`."""
    facts: dict[str, Any]
    notes: list[str]


def measure_silence(
    model: FittedModel, network: SensorNetwork, sensors: pd.Index, times: int | None, seed: int
) -> Silence:
    """Silence as many of `sensors` as is affordable, from the first, at the same issue times."""
    task, label = model.task, network.grid.label
    period, unseen = _period(model, network)
    known = task.ids.get_indexer(sensors)
    known = known[known >= 0]
    cost = len(task.sensors) * sum(member.model.cost for member in model.members)
    forecasts = int(SENSOR_WINDOWS / cost)
    usual = min(len(period), MOST_ISSUES, max(FEWEST_ISSUES, forecasts // len(known)))
    silenced = known[: max(FEWEST_SENSORS, forecasts // usual)]
    stretches = np.array_split(period, min(len(period), times or usual))
    issues = np.array(list(map(np.random.default_rng(seed).choice, stretches)))

    parts = zip(*_sums(model, network, issues, silenced), strict=True)
    errors, scored, rise, own_rise, own_scored = map(np.array, parts)
    others, standard_error = _mean(rise - own_rise, scored[:, None] - own_scored)
    columns = {"others_mae_rise": others, "standard_error": standard_error}
    columns["own_mae_rise"], _ = _mean(own_rise, own_scored)
    rows = pd.MultiIndex.from_product([task.ids[silenced], task.targets])
    table = pd.DataFrame(columns, rows).reset_index(names=["sensor_id", "variable"])

    mae = pd.Series(_mean(errors, scored)[0], task.targets).dropna().to_dict()
    start, end = label(period[0] + 1), label(period[-1] + task.horizon)
    notes = [
        f"Each sensor was silenced at {len(issues):,} issue times from {start} to {end}.",
        *(f"With none silent, the MAE of {name} is {it:.4g}." for name, it in mae.items()),
        "A rise within two standard errors of 0 may be chance; --issue-times takes more.",
    ]
    if not unseen:
        notes.append("The model has learned from those readings: there are too few later ones.")
    if len(silenced) < len(known):
        notes.append(
            f"Only {len(silenced):,} of the {len(known):,} sensors were measured: those that rank "
            "highest by PageRank or betweenness."
        )
    if len(new := sensors.difference(task.ids)):
        notes.append(f"New to the model, and so not measured: {some(new)}.")
    facts = {"from": start, "to": end, "issues": len(issues), "unseen": unseen}
    return Silence(table, facts | {"sensors": len(silenced), "mae": mae}, notes)


def _period(model: FittedModel, network: SensorNetwork) -> tuple[range, bool]:
    """The issue positions to draw from, and whether the model has not learned from them."""
    stop, horizon = network.last_reading + 1, model.task.horizon
    unseen = issues_for(max(1, model.first_unseen(network.grid)), stop, horizon)
    if unseen:
        return unseen, True
    if not (seen := issues_for(1, stop, horizon)):
        raise StgnnError(
            f"The readings do not hold a whole horizon of {horizon} steps to score the model on. "
            "Give more of them, or leave out --model."
        )
    return seen[-max(FEWEST_ISSUES, int(TEST_SHARE * len(seen))) :], False


def _sums(
    model: FittedModel, network: SensorNetwork, issues: np.ndarray, silenced: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each issue time: the absolute error and the count of readings, as (variable,).

    Then, as (silenced, variable): the rise in all the error, that in its own, and its own count.
    """
    task, windows = model.task, model.windows(network, issues)
    cases = [None, *(partial(no_readings, it) for it in silenced)]
    weights = [member.weight for member in model.members]
    floor = np.where(model.experience.negative, -np.inf, 0)
    for issue in issues.tolist():
        actual = aligned(network, task.ids, task.targets, issue + 1, issue + 1 + task.horizon)
        actual[:, ~model.experience.seen] = np.nan
        members = zip(model.members, windows, strict=True)
        forecasts = [forecasts_without(member, it, issue, cases) for member, it in members]
        blends = (np.tensordot(weights, it, 1).clip(floor) for it in zip(*forecasts, strict=True))
        errors = np.array([np.nansum(np.abs(it - actual), axis=0) for it in blends])
        rises, scored = errors[1:] - errors[0], np.isfinite(actual).sum(axis=0)
        own = rises[np.arange(len(silenced)), silenced]
        yield errors[0].sum(axis=0), scored.sum(axis=0), rises.sum(axis=1), own, scored[silenced]


def _mean(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean for a reading, over the issue times of the first axis, and its standard error."""
    total = np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
    mean, times = sums.sum(axis=0) / total, len(sums)
    spread = np.square(sums - mean * counts).sum(axis=0) * times / (times - 1 or np.nan)
    return mean.ravel(), (np.sqrt(spread) / total).ravel()
