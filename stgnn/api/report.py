"""`stgnn.report`: every view of a model on some data, as one HTML file."""

from pathlib import Path

import pandas as pd

from stgnn.api.forecaster import Forecaster
from stgnn.api.inputs import Data, File
from stgnn.errors import StgnnError, some
from stgnn.folders import atomic_file
from stgnn.network.grid import Time
from stgnn.reports import learning, live, outlook, page, runs, soundness, trust
from stgnn.reports.cards import QUESTIONS, View
from stgnn.reports.study import Focus, Study
from stgnn.reports.tiles import tile_origin
from stgnn.tracking import history

CURVES_OF = 3
OTHER_SENSORS = "A report explains one forecast: --sensor chooses it, and the dashboard has all."


def report(
    model: Forecaster | File,
    data: Data,
    out: File = "report.html",
    *,
    at: Time | None = None,
    sensor: str | None = None,
    tiles: str | None = None,
    monitoring: live.Monitored | None = None,
    track: bool = True,
) -> Path:
    """Write a report that opens offline, and log it to the model's MLflow run if `track`.

    The forecast is issued `at` a time, by default that of the newest reading, and that of `sensor`
    is explained. `tiles` is the address of map tiles, and `monitoring` is from `stgnn.monitor`.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise StgnnError(f"Cannot write {out}: a report's name ends with .html. Change --out.")
    if tiles is not None:
        tile_origin(tiles)
    forecaster = model if isinstance(model, Forecaster) else Forecaster.load(model)
    study = Study(forecaster.read(data), forecaster.fitted, tiles)
    position = study.newest_issue[0] if at is None else study.position(at)
    if sensor is None:
        sensor = outlook.leading_sensor(study, study.targets[0], position)
    elif sensor not in study.sensors:
        raise StgnnError(
            f'There is no sensor "{sensor}", only {some(study.sensors)}. Change --sensor.'
        )

    run_id = forecaster.find_run() if track else None
    contest = contest_of(run_id) if run_id else runs.Contest()
    views: dict[str, dict[str, View]] = {question: {} for question in QUESTIONS}
    with atomic_file(out) as draft:
        for variable in study.targets:
            focus = Focus(variable, position, sensor)
            monitor = live.view(study, variable, monitoring)
            views["forecast"][variable] = outlook.view(study, focus)
            views["trust"][variable] = trust.view(study, variable)
            views["data"][variable] = soundness.view(study, variable, position)
            views["learned"][variable] = learning.view(study, focus, OTHER_SENSORS)
            views["runs"][variable] = runs.view(contest, study.model, monitor)
        text = page.html(study, views, sensor, study.forecast(position))
        draft.write_text(text, encoding="utf-8")
    if run_id:
        history.log_file(run_id, out)
    return out


def contest_of(run_id: str) -> runs.Contest:
    """The runs that can be compared with one. Runs on other data stay out of a mailed report."""
    try:
        for group in runs.contests(history.runs()).values():
            if run_id in group["run_id"].to_numpy():
                return with_curves(group, run_id)
    except StgnnError as error:
        return runs.Contest(trouble=str(error))
    return runs.Contest()


def with_curves(group: pd.DataFrame, own: str | None) -> runs.Contest:
    drawn = group[(group["run_id"] == own) | group.index.isin(group.index[:CURVES_OF])]
    return runs.Contest(group, {it: history.curves(it) for it in drawn["run_id"]}, own)
