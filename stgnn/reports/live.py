"""The monitor's scores and alerts, for the view of the runs."""

from collections.abc import Sequence
from typing import Any, Protocol

import pandas as pd
import plotly.graph_objects as go

from stgnn.reports import style
from stgnn.reports.cards import Card, Notice, View
from stgnn.reports.study import Study


class Monitored(Protocol):
    """What `stgnn.monitor` returns."""

    @property
    def model(self) -> str: ...
    @property
    def alerts(self) -> Sequence[Any]: ...
    @property
    def scores(self) -> pd.DataFrame: ...
    @property
    def by_time(self) -> pd.DataFrame: ...


def view(study: Study, variable: str, result: Monitored | None) -> View:
    title = "Live scores"
    if result is None:
        text = "Keep each forecast in an archive, and it is scored here as the readings arrive:"
        command = "stgnn forecast MODEL NETWORK --archive archive"
        return View(rows=[[Card(title, lines=[text], commands=[command])]])
    alerts = [Notice(f"Alert: {alert.message}", "warning") for alert in result.alerts]
    alerts = alerts or [Notice("The monitor has no alerts.")]
    scores, by_time = (it[it["variable"] == variable] for it in (result.scores, result.by_time))
    if not len(scores):
        text = "No archived forecast has met a new reading yet."
        return View(notices=alerts, rows=[[Card(title, lines=[text])]])
    line = go.Scatter(
        x=pd.DatetimeIndex(by_time["valid_time"]).tz_localize(None),
        y=by_time["mae"],
        mode="lines+markers",
        marker_size=4,
        hovertemplate="%{x}<br>MAE %{y:,.4~r}<extra></extra>",
    )
    unit = f"MAE of {study.quantity(variable)}"
    chart = style.figure([line], study.time_title, unit, yaxis_rangemode="tozero")
    table = scores[["model", "mae", "coverage", "drift", "scored"]]
    cards = [
        Card("Live error", "Of the archived forecasts, against the later readings.", chart),
        Card(
            title,
            "Drift is the error as a multiple of that in the model's backtest.",
            table=table.replace({"model": {result.model: "this model"}}),
        ),
    ]
    return View(notices=alerts, rows=[cards])
