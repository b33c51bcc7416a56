"""Reading past runs, and adding files to them. Nothing here makes a store."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from stgnn.tracking.sources import ModelSource, model_fingerprint
from stgnn.tracking.store import NoStore, Store, or_fail, or_warn

DATA_TAG, MODEL_TAG, PARENT_TAG = "data_fingerprint", "model_fingerprint", "mlflow.parentRunId"
RUN_COLUMNS = ["run_id", "name", "started", "seconds", "status", "parent", DATA_TAG]
CURVE_COLUMNS = ["metric", "step", "value", "time"]


def runs(limit: int = 200) -> pd.DataFrame:
    """The newest runs first, each with its settings, as text, and its scores."""
    rows = []
    with suppress(NoStore), or_fail("The runs could not be read from MLflow"):
        store = Store()
        found = store.experiment and store.client.search_runs([store.experiment], max_results=limit)
        for run in found or []:
            info, data = run.info, run.data
            started = pd.Timestamp(info.start_time, unit="ms", tz="UTC")
            seconds = info.end_time and (info.end_time - info.start_time) / 1000
            facts = info.run_id, info.run_name, started, seconds, info.status
            tags = data.tags.get(PARENT_TAG), data.tags.get(DATA_TAG)
            row = dict(zip(RUN_COLUMNS, (*facts, *tags), strict=True))
            rows.append(row | data.params | data.metrics)
    return pd.DataFrame(rows, columns=None if rows else RUN_COLUMNS)


def curves(run_id: str) -> pd.DataFrame:
    """Every value that a run logged. `auto` puts each stage's name before its metrics."""
    with or_fail(f"Run {run_id} could not be read from MLflow"):
        client = Store().client
        rows = [
            (name, point.step, point.value, pd.Timestamp(point.timestamp, unit="ms", tz="UTC"))
            for name in client.get_run(run_id).data.metrics
            for point in client.get_metric_history(run_id, name)
        ]
    table = pd.DataFrame(rows, columns=CURVE_COLUMNS)
    return table.sort_values(["metric", "time", "step"], ignore_index=True)


def find_run(store: Store, folder: Path) -> str | None:
    """The newest run that logged this very model. A folder holds no id, so that seeds repeat."""
    query = f"tags.{MODEL_TAG} = '{model_fingerprint(folder)}'"
    found = store.experiment and store.client.search_runs([store.experiment], query, max_results=1)
    return found[0].info.run_id if found else None


def run_of(source: ModelSource) -> str | None:
    """The run that trained a model, if the store has it and is up."""
    if source.run_id:
        return source.run_id
    with or_warn("The model's run could not be looked up in MLflow"), suppress(NoStore):
        return find_run(Store(), source.folder)
    return None


def log_file(run_id: str, path: Path) -> bool:
    """Add a file to a run, where `mlflow ui` shows it. Returns whether that worked."""
    with or_warn(f"{path.name} was not logged to MLflow"):
        Store().client.log_artifact(run_id, str(path))
        return True
    return False
