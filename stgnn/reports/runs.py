"""Which run is best? Trainings that can be compared, and the candidates within one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
import plotly.graph_objects as go

from stgnn.forecasting.fitted import FittedModel
from stgnn.reports import style
from stgnn.reports.cards import LISTED, Card, Notice, View
from stgnn.reports.text import counted, number

ALIKE = ["data_fingerprint", "validation_from", "test_from", "horizon"]
"""Runs have comparable scores only if they agree in these."""
SCORE, CURVE = "best_validation_mae", "validation_mae"
DESCRIPTION = (
    "{sensors} sensors (data {data_fingerprint:.6}), horizon {horizon}, "
    "validation from {validation_from:.16}, test from {test_from:.16}"
)
MOST_CURVES = len(style.PALETTE)


@dataclass(frozen=True)
class Contest:
    """Runs with comparable scores, best first, and the curves of some."""

    runs: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    own: str | None = None
    """The run of the model that is shown."""
    trouble: str = ""


def contests(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The runs that have a score, in groups that can be compared, each by its description."""
    needed = [*ALIKE, SCORE, "sensors", "model", "spatial", "test_mae", "test_coverage"]
    runs = runs.reindex(columns=runs.columns.union(needed, sort=False)).dropna(
        subset=[SCORE, *ALIKE]
    )
    return {
        DESCRIPTION.format(**group.iloc[0]): group.sort_values(SCORE, kind="stable")
        for _, group in runs.groupby(ALIKE, sort=False)
    }


def view(contest: Contest, model: FittedModel | None, live: View) -> View:
    """`live` is the monitor's part."""
    notices = [Notice(contest.trouble, "warning")] if contest.trouble else []
    summary, charts, rows = "", [], []
    if len(contest.runs):
        best = contest.runs.iloc[0]
        summary = (
            f"{best['name']} ({best['model']}) has the lowest validation MAE, "
            f"{number(best[SCORE])}, of {counted(len(contest.runs), 'run')} on the same data, "
            "periods and horizon."
        )
        if len(contest.runs) == 1:
            summary = "There is one run on this data. stgnn compare trains more to set beside it."
        if model is not None and contest.own not in contest.runs["run_id"].to_numpy():
            notices.append(
                Notice("The chosen model is not among these runs, which may be of other data.")
            )
        rows.append([_leaderboard(contest, model)])
        charts += _curves(contest)
    elif not contest.trouble:
        notices.append(
            Notice(
                "MLflow has no run to compare. Each training logs one, to mlflow.db in its "
                "working folder or to MLFLOW_TRACKING_URI."
            )
        )
    if model is not None and "leaderboard" in model.training:
        charts.append(_candidates(pd.DataFrame(model.training["leaderboard"])))
    return View(
        summary, [*live.notices, *notices], rows=[*rows, *[charts] * bool(charts), *live.rows]
    )


def _leaderboard(contest: Contest, model: FittedModel | None) -> Card:
    runs = contest.runs.assign(rank=range(1, len(contest.runs) + 1))
    runs = runs[(runs["rank"] <= LISTED) | (runs["run_id"] == contest.own)]
    own = (runs["run_id"] == contest.own).map({True: " (this model)", False: ""})
    table = pd.DataFrame(
        {
            "run": runs["rank"].astype("str") + ". " + runs["name"] + own,
            "model": runs["model"],
            "block": runs["spatial"].astype("str").fillna("-"),
            "started_(UTC)": runs["started"].dt.strftime("%Y-%m-%d %H:%M"),
            "seconds": runs["seconds"].astype(float).round(),
            "validation_mae": runs[SCORE],
            "test_mae": runs["test_mae"],
            "coverage": runs["test_coverage"],
        }
    )
    note = DESCRIPTION.format(**runs.iloc[0])
    note += ". Ranked on validation, since choosing by the test would flatter the winner."
    if model is not None and len(model.task.targets) > 1:
        note += " Validation is in the first target's units, and the test pools the targets."
    return Card("The MLflow runs", note, table=table)


def _curves(contest: Contest) -> list[Card]:
    """`auto` has a curve for each stage, and the best of them are drawn."""
    names = contest.runs.set_index("run_id")["name"]
    traces: list[go.Scatter] = []
    for run_id, points in contest.curves.items():
        points = points[points["metric"].str.rpartition("/")[2] == CURVE]
        lowest = points.groupby("metric")["value"].min()
        for metric in lowest.nsmallest(MOST_CURVES // len(contest.curves)).index:
            stage = metric.removesuffix(CURVE).strip("/").replace("/", ", ")
            name = stage if stage and len(contest.curves) == 1 else names[run_id]
            curve = points[points["metric"] == metric]
            traces.append(
                go.Scatter(
                    x=curve["step"],
                    y=curve["value"],
                    name=style.plain(name),
                    mode="lines+markers",
                    marker_size=5,
                    line_dash=style.DASHES[len(traces)],
                    yhoverformat=",.4~r",
                )
            )
    if not traces:
        return []
    chart = style.figure(
        traces,
        "Training step",
        "Validation MAE",
        height=400,
        showlegend=True,
        xaxis={"type": "log", "dtick": "D2", "minorloglabels": "complete", "tickangle": 0},
        hoverlabel_namelength=-1,
    )
    return [Card("Learning curves", "Of the best runs, or of one run's stages.", chart)]


def _candidates(board: pd.DataFrame) -> Card:
    kept = board["weight"] > 0
    labels = [
        number(error) + (f" ({weight:.0%})" if weight else "")
        for error, weight in zip(board["validation_mae"], board["weight"], strict=True)
    ]
    colours = kept.map({True: style.BLUE, False: "#b4bfca"}).tolist()
    chart = style.bars(board["model"], board["validation_mae"], "Validation MAE", colours, labels)
    note = "What training tried. Those that it kept are blue, with their share of the blend."
    return Card("This model's candidates", note, chart.update_layout(height=400))
