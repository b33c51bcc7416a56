"""`Forecaster`: fit, forecast, backtest, save and load."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from stgnn.api.promotion import Candidacy
from stgnn.errors import StgnnError
from stgnn.forecasting import folder
from stgnn.forecasting.backtest import backtest
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.fitting import fit
from stgnn.forecasting.intervals import checked_quantiles
from stgnn.forecasting.issuing import forecast
from stgnn.forecasting.plan import Limits, Plan, Request
from stgnn.forecasting.scores import Backtest
from stgnn.ingest.read import read, read_like
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.tables import table_writer
from stgnn.tracking.history import run_of
from stgnn.tracking.runs import Run
from stgnn.tracking.sources import ModelSource, is_uri, locate
from stgnn.tracking.versions import Registration
from stgnn.training.budget import Budget
from stgnn.training.events import Listener

log = logging.getLogger(__name__)

File = str | PathLike[str]
Data = Any
"""A `SensorNetwork`, or anything that `stgnn.read` takes."""
CLOSING_SECONDS = 1.0
"""Kept back from a time limit, to save and log the model and to leave Python."""


class Forecaster:
    """A model for every sensor of a network.

    Unset, `horizon` and `window` (both in steps) are picked from the data. `country`, an
    ISO 3166 code, adds its public holidays to the inputs. `settings` change the
    preset, as `--set` does: `spatial="gat"`, `batch_size=32`, `channels=64`.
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
        track: bool = True,
        listeners: Sequence[Listener] = (),
        started: float | None = None,
    ) -> Self:
        """Train, and score on a test period. Without `test_from`, then learn from that period too.

        `time_limit` is in seconds from `started` (on `time.monotonic`), by default from now.
        `max_steps` alone makes the result repeat exactly. The model is saved at `out`, if given,
        before it is logged to MLflow. `register` makes it a version of that name, and the champion
        if there is none or it beats the one there is.
        """
        started = started or time.monotonic()
        limits = Limits.checked({"time_limit": time_limit, "max_steps": max_steps})
        check_model_target(out)
        network = as_network(network)
        candidacy = Candidacy.open(register)
        plan = Plan.make(network, self.request, limits, validation_from, test_from)
        log.info("%s", plan)
        deadline = plan.limits.time_limit and started + plan.limits.time_limit - CLOSING_SECONDS
        with Run(network, plan, enabled=track or register is not None) as run:
            check_model_target(out)  # MLflow may just have made its store there.
            fitted = fit(network, plan, Budget(deadline, max_steps), [*listeners, run])
            fitted = candidacy.signed(fitted)
            self._fitted, self.run_id, self.origin = fitted, run.id, None
            if out is not None:
                self.save(out)
            logged = run.log_model(fitted)
        self.registration = candidacy.register(fitted, run.id if logged else None)
        return self

    def forecast(
        self, data: Data, *, at: Time | None = None, quantiles: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """The forecast table, issued `at` a time, by default that of the newest reading.

        It always has q0.1 and q0.9, and a column for each of `quantiles` too.
        """
        return _plain(forecast(self.fitted, self._network(data), at, checked_quantiles(quantiles)))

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
    ) -> Backtest:
        """Score the valid times from `start` to `end`, by default all after `trained_until`.

        `out` streams the forecasts to a file, and `forecasts` keeps them in the result.
        """
        parts: list[pd.DataFrame] = []
        with ExitStack() as stack:
            sinks = [parts.append] if forecasts else []
            if out is not None:
                sinks.append(stack.enter_context(table_writer(Path(out))))
            result = backtest(
                self.fitted,
                self._network(data),
                start,
                end,
                sinks,
                checked_quantiles(quantiles),
                batch_size,
            )
        table = _plain(pd.concat(parts, ignore_index=True)) if forecasts else None
        return replace(result, forecasts=table)

    def inspect(self) -> dict[str, Any]:
        """What the model is, how it was trained, and how it scored."""
        return self.fitted.describe()

    def learned_graph(self, neighbours: int = 10) -> pd.DataFrame:
        """The adaptive adjacency's heaviest links into each sensor, as an edge list."""
        return self.fitted.learned_edges(neighbours)

    def save(self, path: File) -> None:
        folder.save(self.fitted, Path(path))
        self.origin = ModelSource(Path(path), run_id=self.run_id)

    @classmethod
    def load(cls, path: File) -> Self:
        """Open a folder, `models:/NAME@ALIAS`, `models:/NAME/VERSION` or `runs:/ID/model`."""
        origin = locate(path)
        fitted = folder.load(origin.folder)
        asked = ("model", "preset", "horizon", "window", "country", "seed")
        forecaster = cls(
            **{name: fitted.training[name] for name in asked}, **fitted.training["changes"]
        )
        forecaster._fitted, forecaster.origin, forecaster.run_id = fitted, origin, origin.run_id
        return forecaster

    def find_run(self) -> str | None:
        """The id of the MLflow run that trained this model. For a folder, the store is asked."""
        return self.run_id or (self.origin and run_of(self.origin))

    @property
    def fitted(self) -> FittedModel:
        if self._fitted is None:
            raise StgnnError("This Forecaster is not trained. Call fit, or use Forecaster.load.")
        return self._fitted

    def _network(self, data: Data) -> SensorNetwork:
        return data if isinstance(data, SensorNetwork) else read_like(data, self.fitted.source)


def check_model_target(out: File | None) -> None:
    if out is not None:
        if is_uri(out):
            raise StgnnError(f"--out takes a folder, not {out}. --register NAME makes a version.")
        folder.MODEL_FORMAT.check_target(Path(out))


def as_network(data: Data) -> SensorNetwork:
    return data if isinstance(data, SensorNetwork) else read(data)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """Text in place of categories, which surprise in joins and comparisons."""
    return table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))
