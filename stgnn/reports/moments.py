"""When a model errs: by hour and weekday, through the period, and at its worst."""

import calendar

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stgnn.forecasting.scores import Backtest
from stgnn.reports import style
from stgnn.reports.cards import Card
from stgnn.reports.study import Study

MOST_POINTS, WORST = 1500, 7
WEEKDAYS = list(calendar.day_abbr)


def rows(study: Study, result: Backtest, variable: str, unit: str) -> list[list[Card]]:
    if not result.time_sums:
        return [[_by_hour(result.by_hour.query("variable == @variable"), unit)]]
    column = result.variables.index(variable)
    sums = pd.DataFrame({term: values[:, column] for term, values in result.time_sums.items()})
    sums.index += study.position(result.start)
    cards = [[_over_time(study, sums, unit)], [_worst(study, sums)]]
    if study.grid.duration.days < 7:
        cards[1].insert(0, _by_weekday(study, sums, unit))
    return cards


def _mae(sums: pd.DataFrame) -> pd.Series:
    return sums["absolute"] / sums["count"].where(sums["count"] > 0)


def _by_hour(table: pd.DataFrame, unit: str) -> Card:
    bar = go.Bar(x=table["hour"], y=table["mae"], hovertemplate="%{x}: %{y:,.4~r}<extra></extra>")
    chart = style.figure([bar], "Local hour of the valid time", unit, xaxis_ticksuffix=":00")
    note = "This model's held-out scores have no weekdays or moments. Train again to get them."
    return Card("Error by hour", note, chart)


def _by_weekday(study: Study, sums: pd.DataFrame, unit: str) -> Card:
    clock = study.clock(sums.index)
    errors = _mae(sums.groupby([clock.day_of_week, clock.hour]).sum()).unstack().reindex(range(7))
    if study.grid.duration.days:
        bar = go.Bar(x=WEEKDAYS, y=errors.mean(axis=1), name="MAE", yhoverformat=",.4~r")
        return Card("Error by weekday", "Of the valid time.", style.figure([bar], y=unit))
    cells = go.Heatmap(
        x=errors.columns,
        y=WEEKDAYS,
        z=errors.to_numpy(),
        xgap=2,
        ygap=2,
        colorscale=style.FAULTS,
        colorbar=style.colour_bar(unit),
        hoverongaps=False,
        hovertemplate="%{y} %{x}<br>MAE %{z:,.4~r}<extra></extra>",
    )
    chart = style.figure(
        [cells],
        "Local hour of the valid time",
        xaxis={"ticksuffix": ":00", "dtick": 3, "showgrid": False},
        yaxis={"autorange": "reversed", "showgrid": False},
    )
    note = "Darker is worse." + " White was not scored." * bool(errors.isna().any(axis=None))
    return Card("Error by hour and weekday", note, chart)


def _over_time(study: Study, sums: pd.DataFrame, unit: str) -> Card:
    length = -(-len(sums) // MOST_POINTS)
    starts = sums.index - (sums.index - sums.index[0]) % length
    errors = _mae(sums.groupby(starts).sum()).dropna()
    line = go.Scatter(
        x=study.clock(errors.index),
        y=errors,
        mode="lines" if len(errors) > 1 else "markers",
        line_width=1.5,
        hovertemplate="%{x}<br>MAE %{y:,.4~r}<extra></extra>",
    )
    chart = style.figure([line], study.time_title, unit, height=260, yaxis_rangemode="tozero")
    pooled = f", in periods of {length} steps" if length > 1 else ""
    return Card("Error through the period", f"Over all sensors and steps{pooled}.", chart)


def _worst(study: Study, sums: pd.DataFrame) -> Card:
    """One bad afternoon should not fill the list, so moments are at least a horizon apart."""
    errors = _mae(sums).dropna()
    chosen: list[int] = []
    while len(errors) and len(chosen) < WORST:
        chosen.append(errors.idxmax())
        errors = errors[np.abs(errors.index - chosen[-1]) >= study.horizon]
    table = pd.DataFrame(
        {
            "valid_time": [study.when(position) for position in chosen],
            "mae": _mae(sums)[chosen].to_numpy(),
            "scored": sums["count"][chosen].to_numpy(int),
        }
    )
    return Card("The worst moments", "Over all sensors, at least a horizon apart.", table=table)
