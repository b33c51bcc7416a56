"""Each training as an MLflow run. A store that fails costs the log, and never the model."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import quote

from filelock import FileLock
from pandas.util import hash_pandas_object

from stgnn.forecasting import folder
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.plan import AUTO, Plan
from stgnn.network.network import SensorNetwork
from stgnn.training.events import Progress

log = logging.getLogger(__name__)

DATABASE, ARTIFACTS, EXPERIMENT = "mlflow.db", "mlartifacts", "stgnn"
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own defaults retry a dead server for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
FINGERPRINT_ROWS = 4096


class Run:
    """Open from before training until the model is logged. It listens to `Progress`."""

    def __init__(self, network: SensorNetwork, plan: Plan, *, enabled: bool = True) -> None:
        self.id: str | None = None
        self._stopped_by: type[BaseException] = KeyboardInterrupt
        self._curves: list[tuple[str, float, int, int]] = []
        self._many_stages = plan.request.model == AUTO
        if enabled:
            with self._or_warn("This training is not logged"):
                self._client, self._experiment = _connect()
                self._tags = {"data_fingerprint": fingerprint(network)}
                self._open(plan)

    def child(self, plan: Plan, stopped_by: type[BaseException]) -> Self:
        """A run nested in this one. `stopped_by` marks it as killed rather than failed."""
        child = copy(self)
        child.id, child._curves, child._stopped_by = None, [], stopped_by
        if self.id is not None:
            with self._or_warn("This trial is not logged"):
                child._tags = self._tags | {"mlflow.parentRunId": self.id}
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

    def log_result(self, validation_error: float, settings: dict[str, Any] | None = None) -> None:
        if self.id is not None:
            with self._or_warn("The result was not logged"):
                self._log(settings, [("best_validation_mae", validation_error, _now(), 0)])

    def log_model(self, model: FittedModel) -> None:
        if self.id is None:
            return
        with (
            self._or_warn("The scores and the model were not logged"),
            TemporaryDirectory() as draft,
        ):
            self.log_result(model.training["validation_mae"])
            self._log(metrics=list(_scores(model)))
            folder.save(model, Path(draft))
            self._client.log_artifacts(self.id, draft, "model")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        status = {None: "FINISHED", self._stopped_by: "KILLED"}.get(kind, "FAILED")
        if self.id is not None:
            with self._or_warn("The curves were not logged"):
                self._log(metrics=self._curves)
                self._client.set_terminated(self.id, status)

    def _open(self, plan: Plan) -> None:
        self.id = self._client.create_run(self._experiment, tags=self._tags).info.run_id
        self._log(plan.facts() | plan.settings.model_dump(mode="json"))

    def _log(
        self, settings: dict[str, Any] | None = None, metrics: list[Any] | None = None
    ) -> None:
        from mlflow.entities import Metric, Param

        params = [Param(name, str(value)) for name, value in (settings or {}).items()]
        self._client.log_batch(self.id, [Metric(*metric) for metric in metrics or []], params)

    @staticmethod
    @contextmanager
    def _or_warn(loss: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Stores raise all kinds: SQL, HTTP, files.
            log.warning("%s to MLflow: %s", loss, str(error).partition("\n")[0] or repr(error))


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


def _connect() -> tuple[Any, str]:
    """The client and the experiment's id: in the working folder, unless MLflow points elsewhere."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    import mlflow

    def experiment(client: Any, artifacts: str | None) -> tuple[Any, str]:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
        found = client.get_experiment_by_name(name)
        return client, found.experiment_id if found else client.create_experiment(name, artifacts)

    if mlflow.is_tracking_uri_set():
        return experiment(mlflow.MlflowClient(), None)
    here = Path.cwd()
    # Two processes that create one store at once collide.
    with FileLock(here / f"{DATABASE}.lock", timeout=60):
        client = mlflow.MlflowClient(f"sqlite:///{quote(str(here / DATABASE))}")
        return experiment(client, (here / ARTIFACTS).as_uri())


def _scores(model: FittedModel) -> Iterator[tuple[str, float, int, int]]:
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
