"""Models and blocks side by side, on the same split and budget."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from stgnn.api.forecaster import Forecaster, as_network
from stgnn.api.inputs import Data
from stgnn.errors import StgnnError
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.request import Limits
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.nn.spatial.block import BlockSettings
from stgnn.training.events import Listener

log = logging.getLogger(__name__)

DEFAULT_MODELS = ("graph-wavenet", "stid", "boosted-trees")
DEFAULT_SECONDS = 30


@dataclass(frozen=True)
class Comparison:
    runs: pd.DataFrame
    """A row for each model, block, fold and seed, with its test scores."""

    @property
    def summary(self) -> pd.DataFrame:
        """Best first. `spread` is the standard deviation over seeds, of the mean over folds.

        `graph_gain` is how much lower the MAE is than that of the same model with no graph.
        """
        by_seed = self.runs.groupby(["model", "spatial", "seed"])[
            ["mae", "rmse", "coverage"]
        ].mean()
        groups = by_seed.groupby(["model", "spatial"])
        table = groups.mean().assign(spread=groups["mae"].std()).reset_index()
        twins = table[table["spatial"] == "none"].set_index("model")["mae"]
        gain = (1 - table["mae"] / table["model"].map(twins)).where(table["spatial"] != "none")
        return table.assign(graph_gain=gain).sort_values("mae", ignore_index=True)


def compare(
    network: Data,
    models: Sequence[str] = DEFAULT_MODELS,
    *,
    blocks: Sequence[str] = (),
    twin: bool = True,
    seeds: int = 2,
    folds: int = 1,
    validation_from: Time | None = None,
    test_from: Time | None = None,
    time_limit: float | None = None,
    max_steps: int | None = None,
    track: bool = True,
    listeners: Sequence[Listener] = (),
    **options: Any,
) -> Comparison:
    """Train and score each model with each block, and with none if `twin`, for each seed.

    The test period is cut into `folds`, and each fold is scored by a model fitted to all before
    it. The limits are for each training, 30 s if neither is given. `options` are `Forecaster`'s.
    """
    if min(seeds, folds, len(models)) < 1:
        raise StgnnError("A comparison needs at least one model, one seed and one fold.")
    network = as_network(network)
    time_limit = time_limit or (None if max_steps else DEFAULT_SECONDS)
    entries = [
        entry for model in dict.fromkeys(models) for entry in _entries(model, blocks, twin, options)
    ]
    # Planning each now finds a mistake before any time is spent.
    plan, *_ = (
        Plan.make(
            network,
            Forecaster(model, **options | block).request,
            Limits(),
            validation_from,
            test_from,
        )
        for model, _, block in entries
    )
    options = options | {"horizon": plan.task.horizon}
    runs = []
    cases = list(product(entries, enumerate(_folds(network, plan, folds), 1), range(seeds)))
    for number, ((model, spatial, block), (fold, (past, periods)), seed) in enumerate(cases, 1):
        log.info(
            "Run %d of %d: %s with %s, fold %d, seed %d.",
            number,
            len(cases),
            model,
            spatial,
            fold,
            seed,
        )
        forecaster = Forecaster(model, seed=seed, **options | block).fit(
            past,
            **periods,
            time_limit=time_limit,
            max_steps=max_steps,
            track=track,
            listeners=listeners,
        )
        result = forecaster.fitted.held_out
        if result is None or result.every > 1:
            result = forecaster.backtest(past)
        scores = result.to_json(breakdowns=False)
        runs.append(
            {"model": model, "spatial": spatial, "fold": fold, "seed": seed}
            | {name: scores[name] for name in ("from", "to", "mae", "rmse", "coverage", "scored")}
            | {"run_id": forecaster.run_id}
        )
    return Comparison(pd.DataFrame(runs))


def _entries(
    model: str, blocks: Sequence[str], twin: bool, options: dict[str, Any]
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The model with each block that it can take: its name, the block's, and the setting."""
    settings = Forecaster(model, **options).request.settings()
    own = getattr(settings, "spatial", "none")
    if own == "none":
        yield model, own, {}
        return
    chosen = blocks if blocks and isinstance(settings, BlockSettings) else [own]
    for block in dict.fromkeys([*chosen, *["none"] * twin]):
        yield model, block, {"spatial": block}


def _folds(
    network: SensorNetwork, plan: Plan, count: int
) -> Iterator[tuple[SensorNetwork, dict[str, Any]]]:
    """The data up to each fold's end, and its periods. Validation rolls on with it."""
    split, label = plan.split, plan.grid.label
    if (split.end - split.test) // count < plan.task.horizon:
        raise StgnnError(
            f"The test period has {split.end - split.test} steps, too few for {count} folds of a "
            f"horizon of {plan.task.horizon}. Lower --folds, or move --test-from earlier."
        )
    for start, stop in pairwise(np.linspace(split.test, split.end, count + 1).astype(int).tolist()):
        validation = start - (split.test - split.validation)
        yield (
            network.before(stop),
            {"validation_from": label(validation), "test_from": label(start)},
        )
