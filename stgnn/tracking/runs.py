"""Each training as an MLflow run. A store that fails costs the log, and never the model."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from copy import copy
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from pandas.util import hash_pandas_object

from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.request import AUTO
from stgnn.network.network import SensorNetwork
from stgnn.tracking.history import DATA_TAG, MODEL_TAG, PARENT_TAG
from stgnn.tracking.sources import ARTIFACT, model_fingerprint
from stgnn.tracking.store import Store, or_warn
from stgnn.training.events import Progress

log = logging.getLogger(__name__)

FINGERPRINT_ROWS = 4096
CURVE_SECONDS = 30
"""Between sendings of the curves, so that a long training can be watched."""


class Run:
    """Open from before training until the model is logged. It listens to `Progress`."""

    def __init__(self, network: SensorNetwork, plan: Plan, *, enabled: bool = True) -> None:
        self.id: str | None = None
        self._stopped_by: type[BaseException] = KeyboardInterrupt
        self._curves: list[tuple[str, float, int, int]] = []
        self._next_sending, self._down = time.monotonic() + CURVE_SECONDS, False
        self._many_stages = plan.request.model == AUTO
        if enabled:
            with or_warn("This training is not logged to MLflow"):
                self._store = Store(create=True)
                # Imported now, while the time limit can still allow for it.
                import_module("stgnn.tracking.packaging")
                self._tags = {DATA_TAG: fingerprint(network)}
                self._open(plan)

    def child(self, plan: Plan, stopped_by: type[BaseException]) -> Self:
        """A run nested in this one. `stopped_by` marks it as killed rather than failed."""
        child = copy(self)
        child.id, child._curves, child._stopped_by = None, [], stopped_by
        if self.id is not None:
            with or_warn("This trial is not logged to MLflow"):
                child._tags = self._tags | {PARENT_TAG: self.id}
                child._open(plan)
        return child

    def __call__(self, progress: Progress) -> None:
        if progress.validation_error is not None:
            for name, value in [
                ("training_mae", progress.training_error),
                ("validation_mae", progress.validation_error),
                ("rate", progress.rate),
            ]:
                prefix = f"{progress.stage.replace(', ', '/')}/" if self._many_stages else ""
                self._curves.append((prefix + name, value, _now(), progress.step))
            if self.id is not None and not self._down and time.monotonic() > self._next_sending:
                with or_warn("The curves cannot be sent to MLflow for now"):
                    self._send_curves()

    def log_result(self, validation_error: float, settings: dict[str, Any] | None = None) -> None:
        if self.id is not None:
            with or_warn("The result was not logged to MLflow"):
                self._log(settings, [("best_validation_mae", validation_error, _now(), 0)])

    def log_model(self, model: FittedModel) -> bool:
        """Returns whether the run now holds the model."""
        if self.id is not None:
            with or_warn("The scores and the model were not logged to MLflow"):
                self._send_curves()
                log_model(self._store, self.id, model)
                return True
        return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        status = {None: "FINISHED", self._stopped_by: "KILLED"}.get(kind, "FAILED")
        # A store that has just failed would make the command wait as long again.
        if self._down:
            log.warning("The last curves and the end of the run were not logged to MLflow.")
        elif self.id is not None:
            with or_warn("The last curves and the end of the run were not logged to MLflow"):
                self._send_curves()
                self._store.client.set_terminated(self.id, status)

    def _send_curves(self) -> None:
        self._down = True
        self._log(metrics=self._curves)
        self._curves, self._down = [], False
        self._next_sending = time.monotonic() + CURVE_SECONDS

    def _open(self, plan: Plan) -> None:
        self.id = self._store.client.create_run(self._store.experiment, tags=self._tags).info.run_id
        self._log(plan.facts() | plan.settings.model_dump(mode="json"))

    def _log(
        self, settings: dict[str, Any] | None = None, metrics: list[Any] | None = None
    ) -> None:
        from mlflow.entities import Metric, Param

        params = [Param(name, str(value)) for name, value in (settings or {}).items()]
        self._store.client.log_batch(self.id, [Metric(*metric) for metric in metrics or []], params)


def log_model(store: Store, run_id: str, model: FittedModel) -> None:
    """Add a model and its scores to a run. The tag comes last, so it marks a whole model."""
    from mlflow.entities import Metric

    from stgnn.tracking.packaging import write_model

    store.client.log_batch(run_id, [Metric(*score) for score in _scores(model)])
    with TemporaryDirectory() as draft:
        write_model(model, Path(draft))
        store.client.log_artifacts(run_id, draft, ARTIFACT)
        store.client.set_tag(run_id, MODEL_TAG, model_fingerprint(Path(draft)))


def log_untracked(store: Store, model: FittedModel) -> str:
    """A run for a model whose training was not logged. Returns its id."""
    run_id = store.client.create_run(store.experiment).info.run_id
    status = "FAILED"
    try:
        log_model(store, run_id, model)
        status = "FINISHED"
    finally:
        store.client.set_terminated(run_id, status)
    return run_id


def fingerprint(network: SensorNetwork) -> str:
    """A hash of the readings, their times and ids, the sensor table and the graph."""
    names = sorted(map(str, network.dataset.data_vars))
    outline = [names, network.grid.label(0), network.grid.step, network.recipe.model_dump()]
    digest = hashlib.sha256(json.dumps(outline).encode())
    for table in (network.sensors, network.edges):
        if table is not None:
            digest.update(hash_pandas_object(table).to_numpy())
    for start in range(0, network.steps, FINGERPRINT_ROWS):
        stop = min(network.steps, start + FINGERPRINT_ROWS)
        digest.update(network.readings(names, start, stop).data)
    return digest.hexdigest()[:16]


def _scores(model: FittedModel) -> Iterator[tuple[str, float, int, int]]:
    yield "best_validation_mae", model.training["validation_mae"], _now(), 0
    if model.held_out is None:
        return
    result = model.held_out.to_json(breakdowns=False)
    for prefix, scores in {"test": result, **result["baselines"]}.items():
        for name in ("mae", "rmse", "wape", "coverage"):
            if scores.get(name) is not None:
                yield f"{prefix}_{name}", scores[name], _now(), 0
    for scores in result["by_step"]:
        if scores["mae"] is not None:
            yield "test_mae_by_step", scores["mae"], _now(), scores["step"]


def _now() -> int:
    return int(time.time() * 1000)
