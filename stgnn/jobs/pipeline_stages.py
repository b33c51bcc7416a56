"""What each stage of a pipeline reads, writes and does."""

import logging
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from stgnn.api.forecaster import Forecaster
from stgnn.api.versions import register
from stgnn.errors import StgnnError
from stgnn.folders import kind_of
from stgnn.jobs import pipeline_schema as schema
from stgnn.jobs.batch import batch
from stgnn.jobs.fingerprints import digest
from stgnn.jobs.identity import Identity
from stgnn.jobs.live import forecast
from stgnn.jobs.monitor import Monitoring, monitor
from stgnn.jobs.pipeline_ingest import Intake
from stgnn.jobs.pipeline_work import STATE, Done, Work
from stgnn.network.store import NETWORK_FORMAT, open_network
from stgnn.tracking.sources import is_uri
from stgnn.tracking.store import StoreFailure, or_fail
from stgnn.tracking.versions import CHAMPION, current_champion
from stgnn.training.events import Listener

log = logging.getLogger(__name__)

FIT_OPTIONS = {"validation_from", "test_from", "time_limit", "max_steps", "device"}
Display = Callable[[], AbstractContextManager[Listener]]
"""Opened for a training, to show its progress."""


def no_display() -> AbstractContextManager[Listener]:
    return nullcontext(lambda _: None)


@dataclass
class Stages:
    """A method for each stage. It looks at the stage's inputs, and leaves the doing for later."""

    pipeline: schema.Pipeline
    display: Display
    monitoring: Monitoring | None = None
    """What the monitor found in this run, for the report."""

    def ingest(self, settings: schema.Ingest, memory: dict[str, Any]) -> Work:
        intake = Intake(settings, self.pipeline.network, memory)
        return Work(intake.run, intake.checksums)

    def train(self, settings: schema.Train, _: object) -> Work:
        pipeline, request = self.pipeline, settings.request

        def run() -> Done:
            model = Forecaster(**request.model_dump(exclude={"changes"}), **request.changes)
            with self.display() as show:
                model.fit(
                    pipeline.network,
                    **settings.model_dump(include=FIT_OPTIONS),
                    out=pipeline.model,
                    register=pipeline.name,
                    start_from=self._parent(settings.start_from),
                    listeners=[show],
                )
            verdicts = model.fitted.held_out.verdicts if model.fitted.held_out else []
            saved = f"Saved {pipeline.model}, trained until {model.fitted.trained_until}."
            return Done(" ".join([saved, *verdicts]), model.inspect())

        inputs = None if settings.every else self._network_state()
        return Work(run, inputs, due=self._is_due(settings.every))

    def backtest(self, settings: schema.Backtest, _: object) -> Work:
        model = Forecaster.load(self.pipeline.model)

        def run() -> Done:
            result = model.backtest(self.pipeline.network, **dict(settings))
            summary = f"From {result.start} to {result.end}, {' '.join(result.verdicts)}"
            return Done(summary, result.to_json(breakdowns=False))

        return Work(run, self._inputs(model))

    def register(self, name: str, _: object) -> Work:
        def run() -> Done:
            if model.fitted.training.get("interrupted"):
                return Done("Left out.", alerts=["The model's training was interrupted."])
            registration = register(self.pipeline.model, name)
            return Done(str(registration), vars(registration))

        model = Forecaster.load(self.pipeline.model)
        return Work(run, [Identity.of(model).model, os.environ.get("MLFLOW_TRACKING_URI")])

    def forecast(self, settings: schema.Forecast, _: object) -> Work:
        def run() -> Done:
            table = forecast(self._in_use, self.pipeline.network, **dict(settings))
            issued = table["issue_time"].iloc[0]
            marked = table.groupby("status")["sensor_id"].nunique().to_dict()
            counts = ", ".join(f"{count:,} {status}" for status, count in marked.items())
            facts = {"issue_time": issued.isoformat(), "rows": len(table), "status": marked}
            return Done(f"Issued at {issued}. Sensors: {counts}.", facts)

        return Work(run, self._inputs(self._in_use))

    def batch(self, settings: schema.Batch, _: object) -> Work:
        def run() -> Done:
            job = batch(self._in_use, self.pipeline.network, **dict(settings))
            summary = f"{job.out} has {job.rows:,} rows from {job.issues:,} issue times."
            return Done(summary, job.to_json(), [failure["error"] for failure in job.failures])

        return Work(run, self._inputs(self._in_use))

    def monitor(self, settings: schema.Monitor, _: object) -> Work:
        def run() -> Done:
            result = monitor(self._in_use, self.pipeline.network, **dict(settings))
            self.monitoring = result
            alerts = [alert.message for alert in result.alerts]
            return Done(f"Checked {result.start} to {result.end}.", result.to_json(), alerts)

        # A feed that has stopped changes nothing but the clock.
        return Work(run, [], due=True)

    def report(self, settings: schema.Report, _: object) -> Work:
        def run() -> Done:
            from stgnn.api.report import report  # Plotly is slow to import.

            options: dict[str, Any] = dict(settings, monitoring=self.monitoring)
            path = report(self._in_use, self.pipeline.network, **options)
            return Done(f"Wrote {path}.", {"out": str(path)})

        return Work(run, self._inputs(self._in_use))

    @cached_property
    def _in_use(self) -> Forecaster:
        """The champion, if the pipeline registers its models. A copy outlasts a failed store."""
        pipeline = self.pipeline
        model = self._champion if pipeline.name else pipeline.model
        if not is_uri(model):
            return Forecaster.load(model)
        copy = STATE / f"model-{digest(str(model))}"
        try:
            forecaster = Forecaster.load(model)
        except StoreFailure as failure:
            if (spare := next(filter(kind_of, [copy, pipeline.model]), None)) is None:
                raise
            which = "the copy from the last run" if spare == copy else spare
            log.warning("%s Using %s.", failure, which)
            return Forecaster.load(spare)
        Identity.of_copy(forecaster, copy)
        return forecaster

    def _inputs(self, model: Forecaster) -> list[Any]:
        return [Identity.of(model).model, self._network_state()]

    def _network_state(self) -> dict[str, Any]:
        """The manifest, which has a checksum of each file."""
        return NETWORK_FORMAT.read(self.pipeline.network)

    def _parent(self, given: Path | None) -> Path | None:
        """The pipeline's own model or champion cannot be started from until there is one."""
        name = self.pipeline.name
        if given == self.pipeline.model and kind_of(given) is None:
            return None
        if name and str(given) == self._champion:
            with or_fail(f"{given} could not be fetched from MLflow"):
                return given if current_champion(name) else None
        return given

    @property
    def _champion(self) -> str:
        return f"models:/{self.pipeline.name}@{CHAMPION}"

    def _is_due(self, every: int | None) -> bool:
        """Whether the model is absent, damaged, interrupted, or `every` steps behind."""
        try:
            model = Forecaster.load(self.pipeline.model).fitted
        except StgnnError:
            return True
        network = open_network(self.pipeline.network)
        unseen = network.last_reading + 1 - model.first_unseen(network.grid)
        return bool(model.training.get("interrupted") or (every and unseen >= every))
