"""`Forecaster`: fit, forecast, backtest, save and load."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from stgnn.api.inputs import Data, File, input_paths
from stgnn.api.promotion import Candidacy
from stgnn.errors import StgnnError
from stgnn.folders import kind_of
from stgnn.forecasting import folder
from stgnn.forecasting.backtest import backtest
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.fitting import fit
from stgnn.forecasting.intervals import checked_quantiles
from stgnn.forecasting.issuing import forecast
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.request import Limits, Request
from stgnn.forecasting.scores import Backtest
from stgnn.ingest.read import read, read_like
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.structure.grouping import Grouping
from stgnn.tables import check_not_an_input, table_writer
from stgnn.tracking.history import run_of
from stgnn.tracking.runs import Run
from stgnn.tracking.sources import ModelSource, is_uri, locate
from stgnn.tracking.versions import Registration
from stgnn.training.budget import Budget
from stgnn.training.checkpoint import Checkpoint
from stgnn.training.events import Listener
from stgnn.training.hardware import choose_device
from stgnn.training.interrupt import finishing_on_interrupt
from stgnn.training.stage import Setup
from stgnn.training.team import leading

log = logging.getLogger(__name__)

CLOSING_SECONDS = 1.0
"""Kept back from a time limit, to save and log the model and to leave Python."""
LEAST_SHARE_ON_RESUMING = 0.2
"""Of the time limit, however much of it the interrupted training had used."""


class Forecaster:
    """A model for every sensor of a network.

    Unset, `horizon` and `window` (both in steps) are picked from the data. `country`, an
    ISO 3166 code or "none", says whose public holidays to use; unset, it is judged from the data.
    `settings` change the preset, as `--set` does: `spatial="gat"`, `batch_size=32`, `channels=64`.
    """

    def __init__(
        self,
        model: str = "auto",
        *,
        preset: str = "tuned",
        horizon: int | None = None,
        window: int | None = None,
        country: str | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        asked = {"model": model, "preset": preset, "horizon": horizon, "window": window}
        changes = {name: value for name, value in settings.items() if value is not None}
        self.request = Request.checked(
            asked | {"country": country, "seed": seed, "changes": changes}
        )
        self.request.settings()
        self.run_id: str | None = None
        """The MLflow run of the last `fit`, or of the URI that was loaded."""
        self.origin: ModelSource | None = None
        """Where it was loaded from or last saved."""
        self.registration: Registration | None = None
        """What came of the last `fit(register=...)`. None if the store failed."""
        self._fitted: FittedModel | None = None

    def fit(
        self,
        network: Data,
        *,
        validation_from: Time | None = None,
        test_from: Time | None = None,
        time_limit: float | None = None,
        max_steps: int | None = None,
        out: File | None = None,
        register: str | None = None,
        start_from: "File | Forecaster | None" = None,
        resume: bool = False,
        device: str = "auto",
        track: bool = True,
        listeners: Sequence[Listener] = (),
        started: float | None = None,
    ) -> Self:
        """Train, and score on a test period. Without `test_from`, then learn from that period too.

        `time_limit` is in seconds from `started` (on `time.monotonic`), by default from now.
        `max_steps` alone makes the result repeat exactly. The model is saved at `out`, if given,
        before it is logged to MLflow. `register` makes it a version of that name, and the champion
        if there is none or it beats the one there is. `start_from` is a model to go on from.

        Ctrl-C keeps the best model so far, here and at `out`, before it raises KeyboardInterrupt.
        `resume` goes on with the interrupted training at `out`.
        """
        started = started or time.monotonic()
        limits = Limits.checked({"time_limit": time_limit, "max_steps": max_steps})
        check_model_target(out)
        network, hardware = as_network(network), choose_device(device)
        if isinstance(start_from, str | PathLike):
            start_from = Forecaster.load(start_from)
        parent = None if start_from is None else start_from.fitted
        with ExitStack() as stack:
            with leading(network, hardware) as team:
                candidacy = Candidacy.open(register)
                periods, rival = (validation_from, test_from), candidacy.rival
                plan = Plan.make(network, self.request, limits, *periods, parent, rival)
                log.info("%s", plan)
                checkpoint = Checkpoint(
                    None if out is None else Path(out), plan.identity(), started
                )
                budget = _budget(plan.limits, started, checkpoint.resume() if resume else 0)
                run = stack.enter_context(Run(network, plan, enabled=track or register is not None))
                check_model_target(out)  # MLflow may just have made its store there.
                with finishing_on_interrupt(), checkpoint.discarded_on_a_mistake():
                    setup = Setup([*listeners, run], hardware, team, checkpoint)
                    fitted = candidacy.signed(fit(network, plan, budget, setup))
            self._fitted, self.run_id, self.origin = fitted, run.id, None
            if fitted.training.get("interrupted"):
                self._keep_interrupted(out, checkpoint)
                raise KeyboardInterrupt
            if out is not None:
                self.save(out)
            logged = run.log_model(fitted)
        self.registration = candidacy.register(fitted, run.id if logged else None)
        return self

    def forecast(
        self,
        data: Data,
        *,
        at: Time | None = None,
        quantiles: Sequence[float] | None = None,
        by: Literal["community"] | None = None,
    ) -> pd.DataFrame:
        """The forecast table, issued `at` a time, by default that of the newest reading.

        It always has q0.1 and q0.9, and a column for each of `quantiles` too.
        `by="community"` adds each sensor's, as `stgnn.graph` numbers them.
        """
        network = self.read(data)
        table = _plain(forecast(self.fitted, network, at, checked_quantiles(quantiles)))
        return Grouping.of(by, network, self.fitted, at).mark(table)

    def backtest(
        self,
        data: Data,
        *,
        start: Time | None = None,
        end: Time | None = None,
        quantiles: Sequence[float] | None = None,
        forecasts: bool = False,
        out: File | None = None,
        batch_size: int | None = None,
        by: Literal["community"] | None = None,
    ) -> Backtest:
        """Score the valid times from `start` to `end`, by default all after `trained_until`.

        `out` streams the forecasts to a file, and `forecasts` keeps them in the result.
        `by="community"` adds that column to them, and `by_community` to the result.
        """
        check_not_an_input(out, input_paths(data))
        parts: list[pd.DataFrame] = []
        with ExitStack() as stack:
            sinks = [parts.append] if forecasts else []
            if out is not None:
                sinks.append(stack.enter_context(table_writer(Path(out))))
            network, levels = self.read(data), checked_quantiles(quantiles)
            grouping = Grouping.of(by, network, self.fitted)
            marking = [grouping.marking(sink) for sink in sinks]
            result = backtest(self.fitted, network, start, end, marking, levels, batch_size)
        table = _plain(pd.concat(parts, ignore_index=True)) if forecasts else None
        return grouping.group(replace(result, forecasts=table))

    def inspect(self) -> dict[str, Any]:
        """What the model is, how it was trained, and how it scored."""
        return self.fitted.describe()

    def learned_graph(self, neighbours: int = 10) -> pd.DataFrame:
        """The adaptive adjacency's heaviest links into each sensor, as an edge list."""
        return self.fitted.learned_edges(neighbours)

    def save(self, path: File) -> None:
        """Write the model folder, which needs nothing else to forecast."""
        folder.save(self.fitted, Path(path))
        self.origin = ModelSource(Path(path), run_id=self.run_id)

    @classmethod
    def load(cls, path: File) -> Self:
        """Open a folder, `models:/NAME@ALIAS`, `models:/NAME/VERSION` or `runs:/ID/model`."""
        origin = locate(path)
        fitted = folder.load(origin.folder)
        forecaster = cls()
        forecaster.request = Request.of(fitted)
        forecaster._fitted, forecaster.origin, forecaster.run_id = fitted, origin, origin.run_id
        return forecaster

    def find_run(self) -> str | None:
        """The id of the MLflow run that trained this model. For a folder, the store is asked."""
        return self.run_id or (run_of(self.origin) if self.origin else None)

    @property
    def fitted(self) -> FittedModel:
        if self._fitted is None:
            raise StgnnError("This Forecaster is not trained. Call fit, or use Forecaster.load.")
        return self._fitted

    def read(self, data: Data) -> SensorNetwork:
        """Data as a network. Files are read as the training files were."""
        if isinstance(data, SensorNetwork):
            return data
        return read_like(data, self.fitted.source, self.fitted.task.sensors)

    def _keep_interrupted(self, out: File | None, checkpoint: Checkpoint) -> None:
        """A model that is half trained must not replace a finished one."""
        if out is None:
            return
        target = Path(out).absolute()
        if kind_of(target) and not folder.MODEL_FORMAT.read(target)["training"].get("interrupted"):
            target = target.with_name(f"{target.name}.interrupted")
        self.save(target)
        checkpoint.write()  # Saving cleared it away.
        log.warning("Interrupted. The best model so far is at %s. --resume goes on.", target)


def _budget(limits: Limits, started: float, used: float) -> Budget:
    if (seconds := limits.time_limit) is None:
        return Budget(None, limits.max_steps)
    seconds = max(seconds - used, LEAST_SHARE_ON_RESUMING * seconds)
    return Budget(started + seconds - CLOSING_SECONDS, limits.max_steps)


def check_model_target(out: File | None) -> None:
    if out is not None:
        if is_uri(out):
            raise StgnnError(f"--out takes a folder, not {out}. --register NAME makes a version.")
        folder.MODEL_FORMAT.check_target(Path(out))


def as_network(data: Data) -> SensorNetwork:
    try:
        return data if isinstance(data, SensorNetwork) else read(data)
    except StgnnError as error:
        if "--" not in str(error):
            raise
        raise StgnnError(
            f"{error}\nThose are options of `stgnn ingest` and `stgnn.read`. Make a network with "
            "one of them first."
        ) from None


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """Text in place of categories, which surprise in joins and comparisons."""
    for name in ("sensor_id", "variable", "status"):
        column = table[name].array
        table[name] = column.categories.take(column.codes)
    return table
