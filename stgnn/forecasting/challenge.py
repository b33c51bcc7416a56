"""Whether a new model beats the champion, on readings that neither has learned from."""

from typing import Any

import numpy as np

from stgnn.errors import StgnnError
from stgnn.forecasting.backtest import score
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.scores import MODEL
from stgnn.network.network import SensorNetwork

ROUNDING = 1e-5


def challenge(
    model: FittedModel, champion: FittedModel, network: SensorNetwork, test: range
) -> dict[str, Any]:
    """`test` holds issue positions that `model` has not learned from. A tie keeps the champion."""
    task, held = model.task, champion.task
    if (task.targets, task.horizon) != (held.targets, held.horizon):
        return _undecided("the two differ in their targets or their horizon.")
    unseen = champion.first_unseen(network.grid) - 1
    if not (issues := test[int(np.searchsorted(test, unseen)) :]):
        return _undecided(
            f"the test period has no whole horizon after {champion.trained_until}, where the "
            "champion's training ended."
        )
    try:
        held.check(network)
        ours, theirs = (
            score(it, network, issues, levels=(), baselines=False) for it in (model, champion)
        )
    except StgnnError as unfit:
        return _undecided(f"it cannot be scored on this data. {unfit}")
    if ours.mae is None:
        return _undecided("the test period has no readings.")
    # Each target counts the same, whatever its unit.
    errors = [it.step_sums[MODEL]["absolute"].sum(axis=0) for it in (ours, theirs)]
    won = ((errors[0] - errors[1]) / (errors[0] + errors[1]).clip(1e-300)).sum() < -ROUNDING
    return {
        "won": bool(won),
        "reason": f"from {ours.start} to {ours.end}, the new model had an MAE of {ours.mae:.4g} "
        f"and the champion {theirs.mae:.4g}.",
        "from": ours.start,
        "to": ours.end,
        "mae": ours.mae,
        "champion_mae": theirs.mae,
    }


def _undecided(reason: str) -> dict[str, Any]:
    return {"won": False, "reason": reason}
