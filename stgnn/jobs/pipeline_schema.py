"""What a pipeline file may say. A stage's keys are the options of the command of that name."""

from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from stgnn.errors import StgnnError
from stgnn.forecasting.intervals import checked_quantiles
from stgnn.forecasting.request import Limits, Request
from stgnn.graphs.recipe import Builder, GraphRecipe
from stgnn.ingest.settings import ReadSettings
from stgnn.network.grid import TimeGrid
from stgnn.settings import Settings
from stgnn.tracking.sources import checked_name, is_uri

SAMPLE = "sample:"
"""Before the name of a file of the sample network, wherever stgnn is installed."""


def _checked_by(check: Callable[[Any], object]) -> AfterValidator:
    """Run one of the library's own checks now, and not after an hour of training."""

    def validate(value: Any) -> Any:
        try:
            check(value)
        except StgnnError as error:
            raise ValueError(str(error)) from None
        return value

    return AfterValidator(validate)


def _expanded(path: Path) -> Path:
    if str(path).startswith(SAMPLE):
        return Path(str(files("stgnn.data")), str(path).removeprefix(SAMPLE))
    with suppress(RuntimeError):
        return path.expanduser()
    return path


_OneOrSeveral = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
Place = Annotated[Path, AfterValidator(_expanded)]
Time = Annotated[str, _checked_by(TimeGrid(pd.Timestamp(0), "1h", "UTC").parse)]
Quantiles = Annotated[list[float], _OneOrSeveral, _checked_by(checked_quantiles)]
From = Annotated[Time | None, Field(alias="from")]
To = Annotated[Time | None, Field(alias="to")]


class Ingest(ReadSettings, GraphRecipe):
    readings: Annotated[list[Place], _OneOrSeveral, Field(min_length=1)]
    sensors: Place | None = None
    edges: Place | None = None
    append: bool = False
    builder: Annotated[Builder, Field(alias="graph")] = "auto"

    @property
    def arguments(self) -> dict[str, Any]:
        """For `read` and `append`. What was left out must stay so, to be inferred or remembered."""
        return self.model_dump(exclude_unset=True, by_alias=True, exclude={"readings", "append"})

    @model_validator(mode="after")
    def _appended_files_have_times(self) -> Self:
        if self.append and self.start:
            raise ValueError('"start" would put each appended file at the same time')
        return self


class Train(Limits):
    model: str = "auto"
    spatial: str | None = None
    preset: str = "tuned"
    horizon: PositiveInt | None = None
    window: PositiveInt | None = None
    country: str | None = None
    validation_from: Time | None = None
    test_from: Time | None = None
    batch_size: PositiveInt | None = None
    seed: int = 0
    changes: Annotated[dict[str, Any], Field(alias="set")] = {}  # noqa: RUF012
    start_from: Annotated[Place | None, Field(alias="from")] = None
    device: str = "auto"
    every: PositiveInt | None = None
    """Steps of newer readings that make a retraining due. Unset, any change does."""

    @property
    def request(self) -> Request:
        changes = self.model_dump(include={"spatial", "batch_size"}, exclude_none=True)
        asked = self.model_dump(include=set(Request.model_fields))
        return Request.checked(asked | {"changes": changes | self.changes})

    @model_validator(mode="after")
    def _retraining_can_catch_up(self) -> Self:
        if self.every and self.test_from:
            raise ValueError('with "test_from" a model never catches up, so "every" is always due')
        return self


class Backtest(Settings):
    start: From = None
    end: To = None
    out: Place | None = None
    quantiles: Annotated[Quantiles | None, Field(alias="quantile")] = None


class Forecast(Settings):
    at: Time | None = None
    out: Place | None = None
    archive: Place | None = None
    quantiles: Annotated[Quantiles | None, Field(alias="quantile")] = None
    max_age: str | None = None

    @model_validator(mode="after")
    def _it_is_written_somewhere(self) -> Self:
        if not (self.out or self.archive):
            raise ValueError('give "out" or "archive"')
        return self


class Batch(Settings):
    out: Place
    start: From = None
    end: To = None
    every: PositiveInt | None = None
    quantiles: Annotated[Quantiles | None, Field(alias="quantile")] = None
    workers: PositiveInt | None = None
    scheduler: str | None = None


class Monitor(Settings):
    archive: Place
    last: PositiveInt | None = None
    drift: Annotated[float, Field(gt=1)] | None = None
    max_age: str | None = None


class Report(Settings):
    out: Place = Path("report.html")
    at: Time | None = None
    sensor: str | None = None


class Pipeline(Settings):
    """The stages run in this order, whatever their order in the file."""

    network: Place = Path("network")
    model: Place = Path("model")
    ingest: Ingest | None = None
    train: Annotated[Train, _checked_by(lambda train: train.request.settings())] | None = None
    backtest: Backtest | None = None
    name: Annotated[Annotated[str, _checked_by(checked_name)] | None, Field(alias="register")] = (
        None
    )
    forecast: Forecast | None = None
    batch: Batch | None = None
    monitor: Monitor | None = None
    report: Report | None = None

    @property
    def stages(self) -> list[str]:
        fields = list(Pipeline.model_fields.items())[2:]
        return [field.alias or key for key, field in fields if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _the_stages_fit_together(self) -> Self:
        if not self.stages:
            raise ValueError("it has no stage. `stgnn run demo --print` shows an example")
        if self.train and is_uri(self.model):
            raise ValueError('with "train", "model" is a folder, and "register" names its versions')
        tables = [stage.out for stage in (self.backtest, self.forecast) if stage and stage.out]
        for table in tables:
            if self.ingest and _is_read(table, self.ingest):
                raise ValueError(f'{table} would be written among the files that "ingest" reads')
        if len({table.resolve() for table in tables}) < len(tables):
            raise ValueError(f'"backtest" and "forecast" would both write {tables[0]}')
        return self


def _is_read(path: Path, ingest: Ingest) -> bool:
    inputs = (it.resolve() for it in (*ingest.readings, ingest.sensors, ingest.edges) if it)
    places = [path.resolve(), *path.resolve().parents]
    return any(place == it or place.match(str(it)) for it in inputs for place in places)


SECTIONS: dict[str, type[Settings]] = {
    kind.__name__.lower(): kind
    for kind in (Ingest, Train, Backtest, Forecast, Batch, Monitor, Report)
}
