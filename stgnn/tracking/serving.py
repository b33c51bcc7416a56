"""The pyfunc behind `mlflow models serve`: a long table of readings in, the forecast table out.

Every logged model names this module as its loader, so it must keep its place.
"""

import gc
import os
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from stgnn.errors import StgnnError
from stgnn.forecasting import folder
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.intervals import checked_quantiles
from stgnn.forecasting.issuing import forecast
from stgnn.ingest.read import read_like
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source

SENSOR, TIME = "sensor_id", "time"
TEXT = ("sensor_id", "variable", "issue_time", "valid_time")
VALUE_SETTINGS = {"missing", "keep", "duplicates", "aggregate", "skipped_times"}
SCORING_SERVER = "__pyfunc_model_path__"
"""MLflow sets this variable in a process that does nothing but serve the model."""


def signature(model: FittedModel) -> ModelSignature:
    """Times are ISO 8601 text, since MLflow's own type cannot carry an offset."""
    task = model.task
    inputs: list[Any] = [ColSpec("string", SENSOR), ColSpec("string", TIME)]
    inputs += [ColSpec("double", name) for name in (*task.targets, *task.known)]
    inputs += [ColSpec("double", name, required=False) for name in task.past]
    outputs = [*(ColSpec("string", name) for name in TEXT), ColSpec("long", "step")]
    outputs += [ColSpec("double", name) for name in ("forecast", "q0.1", "q0.9")]
    options = [ParamSpec("at", "string", ""), ParamSpec("quantiles", "double", [], (-1,))]
    return ModelSignature(
        Schema(inputs), Schema([*outputs, ColSpec("string", "status")]), ParamSchema(options)
    )


class Service:
    def __init__(self, model: FittedModel) -> None:
        self._model, self._source = model, _long_table_source(model)

    def predict(self, readings: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        params = params or {}
        try:
            levels = checked_quantiles(list(params.get("quantiles", [])))
            network = read_like(_checked(readings), self._source, self._model.task.sensors)
            table = forecast(self._model, network, params.get("at") or None, levels)
        except StgnnError as error:
            # The scoring server hides the message of any other kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        times = {name: _as_iso(table[name]) for name in ("issue_time", "valid_time")}
        types = dict.fromkeys(table.select_dtypes("number"), "float64") | {"step": "int64"}
        return table.assign(**times).astype(types | dict.fromkeys([*TEXT, "status"], "str"))


def _load_pyfunc(path: str) -> Service:
    service = Service(folder.load(Path(path)))
    if SCORING_SERVER in os.environ:
        # JSON makes a list of each row, and collecting among them took most of a request's time.
        gc.freeze()
        gc.set_threshold(100_000, 100)
    return service


def _long_table_source(model: FittedModel) -> dict[str, Any]:
    """What the model remembers of its values and its grid, but not of its files' layout."""
    task, source = model.task, Source.of(model.source)
    source.settings = ReadSettings.checked(
        source.settings.model_dump(include=VALUE_SETTINGS)
        | {"time": TIME, "sensor": SENSOR, "step": task.step, "timezone": task.timezone}
        | {"target": task.targets, "past": task.past, "known": task.known}
    )
    source.origin = source.origin or model.experience.until.to_pydatetime()
    source.reading_step, source.column_ids = source.reading_step or task.step, None
    return source.as_json()


def _checked(readings: pd.DataFrame) -> pd.DataFrame:
    """A file may have a row without an id or a time. In a request, it is the sender's fault."""
    for name in (SENSOR, TIME):
        if (blank := readings[name].isna()).any():
            raise StgnnError(
                f"Row {blank.argmax() + 1} of the request has no {name}. "
                'In CSV, MLflow also reads words like "NA" as blank: send those as JSON.'
            )
    return readings


def _as_iso(times: pd.Series) -> pd.Index:
    codes, distinct = times.factorize()
    return distinct.map(pd.Timestamp.isoformat)[codes]
