"""Can I trust it? Errors on readings that the model had not learned from, cut every way."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stgnn.forecasting.intervals import DEFAULT_QUANTILES
from stgnn.forecasting.scores import MODEL, Backtest
from stgnn.reports import moments, style
from stgnn.reports.cards import LISTED, Card, Notice, Tile, View
from stgnn.reports.study import Study
from stgnn.reports.text import cell, counted, number

NOMINAL = DEFAULT_QUANTILES[1] - DEFAULT_QUANTILES[0]


def view(study: Study, variable: str) -> View:
    if (result := study.scores) is None:
        text = (
            "There is nothing to test the model on: the data has no whole horizon after "
            f"{study.model.trained_until}, where training ended, and the model keeps no held-out "
            "scores. Append newer readings, or train with an earlier --test-from."
        )
        return View(notices=[Notice(text, "warning")], rows=[[_graph(study)]])
    verdict = result.verdicts[result.variables.index(variable)]
    scores = result.scores.query("variable == @variable")
    overall = scores[scores["step"] == "all"]
    if not overall["scored"].iloc[0]:
        return View(verdict, [_basis(study, result)])
    by_step, unit = scores[scores["step"] != "all"], f"MAE of {study.quantity(variable)}"
    by_sensor = result.by_sensor.query("variable == @variable").set_index("sensor_id")
    columns = ["mae", "rmse", "wape", "coverage", "scored"]
    worst = by_sensor.nlargest(LISTED, "mae").dropna(subset="mae")[columns]
    table = overall[["forecaster", "mae", "rmse", "wape", "mape", "scored"]]
    return View(
        verdict,
        [_basis(study, result)],
        _tiles(overall),
        [
            [_errors(by_step, unit, study.grid.step), _coverage(by_step, study.grid.step)],
            [Card("Scores", "All on the same readings.", table=table), _graph(study)],
            [
                _map(study, by_sensor.reindex(study.sensors), unit),
                Card(
                    "The worst sensors", "By MAE.", table=worst.rename_axis("sensor").reset_index()
                ),
            ],
            *moments.rows(study, result, variable, unit),
        ],
    )


def _basis(study: Study, result: Backtest) -> Notice:
    """Which readings the scores are of."""
    first, last = (study.when(study.position(time)) for time in (result.start, result.end))
    period = f"{first} to {last}, {counted(result.issues, 'issue time')}"
    period += f" (one in {result.every})" if result.every > 1 else ""
    if not study.scored_issues:
        return Notice(
            f"These are the held-out scores that the model keeps from training: {period}, "
            "forecast before it had learned from them. The data has no whole horizon after "
            f"{study.when(study.first_unseen - 1)}, where training ended, to test it on anew."
        )
    text = f"Scored on readings that the model has never learned from: {period}."
    if study.scored_issues != study.unseen_issues:
        text += (
            " The period was thinned to keep this quick: stgnn backtest scores all "
            f"{len(study.unseen_issues):,} issue times."
        )
    return Notice(text)


def _tiles(overall: pd.DataFrame) -> list[Tile]:
    model, best = overall.iloc[0], overall.iloc[1:].nsmallest(1, "mae").iloc[0]
    against = "-"
    if best["mae"]:
        change = model["mae"] / best["mae"] - 1
        against = f"{abs(change):.0%} {'more' if change > 0 else 'less'} error"
    width = f"{NOMINAL:.0%} is the aim; mean width {number(model['width'])}"
    return [
        Tile("MAE", number(model["mae"]), "the mean absolute error"),
        Tile("Beside the best baseline", against, f"{best['forecaster']}: {number(best['mae'])}"),
        Tile("WAPE", cell("wape", model["wape"]), "the error as a share of the readings"),
        Tile("Interval coverage", cell("coverage", model["coverage"]), width),
    ]


def _errors(by_step: pd.DataFrame, unit: str, step: str) -> Card:
    traces = [
        go.Scatter(
            x=rows["step"].to_numpy(int),
            y=rows["mae"],
            name=name,
            mode="lines+markers",
            line={"dash": dash, "width": 3 if name == MODEL else 2},
            marker_size=6,
        )
        for (name, rows), dash in zip(
            by_step.groupby("forecaster", sort=False), style.DASHES, strict=False
        )
    ]
    chart = _over_steps(traces, step, unit).update_yaxes(rangemode="tozero", hoverformat=",.4~r")
    return Card("Error by step", "Beside forecasts that learn nothing. Lower is better.", chart)


def _coverage(by_step: pd.DataFrame, step: str) -> Card:
    rows = by_step[by_step["forecaster"] == MODEL]
    steps = rows["step"].to_numpy(int)
    aim = {"color": style.MUTED, "dash": "dash", "width": 1.5}
    traces = [
        go.Scatter(x=steps, y=rows["coverage"], name="covered", mode="lines+markers", line_width=3),
        go.Scatter(x=[0.5, len(steps) + 0.5], y=[NOMINAL] * 2, name="aim", mode="lines", line=aim),
    ]
    low = min(0.6, rows["coverage"].min() - 0.05)
    chart = _over_steps(traces, step, "Readings inside the interval")
    chart.update_yaxes(range=[low, 1.005], tickformat=".0%", hoverformat=".1%")
    return Card("Interval coverage", "The share of readings from q0.1 to q0.9.", chart)


def _over_steps(traces: list[go.Scatter], step: str, title: str) -> go.Figure:
    horizon = len(traces[0].x)
    axis = {"range": [0.5, horizon + 0.5], "dtick": -(-horizon // 12), "showgrid": False}
    return style.figure(traces, f"Steps of {step} ahead", title, hovermode="x unified", xaxis=axis)


def _map(study: Study, by_sensor: pd.DataFrame, unit: str) -> Card:
    errors = by_sensor["mae"].to_numpy()
    details = [
        "no readings to score" if np.isnan(mae) else f"MAE {number(mae)}, WAPE {cell('wape', wape)}"
        for mae, wape in zip(errors, by_sensor["wape"], strict=True)
    ]
    links = study.maps.links(study.links(study.network.last_reading))
    chart = study.maps.draw(
        links, errors, details, colorscale=style.FAULTS, colorbar=style.colour_bar(unit)
    )
    crosses = " A cross had no readings to score." * bool(np.isnan(errors).any())
    return Card("Error by sensor", f"Darker is worse.{crosses} {study.maps.atlas.note}", chart)


def _graph(study: Study) -> Card:
    title = "Did the graph help?"
    if verdict := study.model.training.get("graph_verdict"):
        return Card(title, "Training tried one network with and without it.", lines=[verdict])
    return Card(
        title,
        lines=["This training did not put it to the test. To train with and without it, run:"],
        commands=["stgnn compare NETWORK"],
    )
