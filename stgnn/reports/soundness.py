"""Is my data sound? What is missing, what looks wrong, and the graph. It needs no model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stgnn.errors import some
from stgnn.reports import style
from stgnn.reports.cards import Card, Tile, View
from stgnn.reports.maps import MOST_LINKS, add_slider
from stgnn.reports.survey import Gaps, Survey
from stgnn.reports.text import counted

MOST_ROWS, ROW_HEIGHT, MOST_FINDINGS, MOST_SNAPSHOTS = 40, 18, 12, 8


def view(survey: Survey, variable: str, position: int) -> View:
    health, gaps = survey.health, survey.gaps(variable)
    facts = health["variables"][variable]
    shares = pd.Series(gaps.steps @ gaps.missing / gaps.steps.sum(), survey.network.sensors.index)
    dead, silent = facts["dead_sensors"], facts["silent_sensors"]
    variables = pd.DataFrame(
        {"variable": survey.quantity(name), "role": it["role"], "readings": it["readings"]}
        | {"missing": it["missing_share"], "lowest": it["min"], "highest": it["max"]}
        for name, it in health["variables"].items()
    )
    return View(
        f"{counted(health['sensors'], 'sensor')}, with {counted(health['steps'], 'step')} of "
        f"{health['step']} from {survey.when(0)} to {survey.when(health['steps'] - 1)}.",
        tiles=[
            Tile("Missing", f"{facts['missing_share']:.1%}", f"of the readings of {variable}"),
            Tile("Dead sensors", f"{len(dead):,}", "have no readings at all"),
            Tile("Silent sensors", f"{len(silent):,}", "stopped long before the end"),
            Tile("Stuck sensors", f"{len(facts['stuck_sensors']):,}", "held one value for long"),
        ],
        rows=[
            [_missing(survey, gaps, shares)],
            [_graph(survey, shares, position), _findings(survey, facts)],
            [Card("Variables", table=variables)],
        ],
    )


def _missing(survey: Survey, gaps: Gaps, shares: pd.Series) -> Card:
    worst = np.argsort(-shares.to_numpy(), kind="stable")[: min(MOST_ROWS, (shares > 0).sum())]
    names = ["All sensors", *shares.index[worst]]
    missing = np.vstack([gaps.missing.mean(axis=1), gaps.missing[:, worst].T])
    edges = survey.clock(np.append(gaps.starts, gaps.starts[-1] + gaps.steps[-1]))
    # A trace for each row lets its hover label name the sensor, without a name in every cell.
    traces = [
        go.Heatmap(
            x0=edges[0] + (edges[1] - edges[0]) / 2,
            dx=gaps.steps[0] * survey.grid.duration / pd.Timedelta("1ms"),
            y=[row - 0.44, row + 0.44],
            z=values[None].astype(np.float32),
            coloraxis="coloraxis",
            hovertemplate=f"<b>{style.plain(name)}</b><br>%{{x}}<br>%{{z:.1%}}<extra></extra>",
        )
        for row, (name, values) in enumerate(zip(names, missing, strict=True))
    ]
    scale = [[0, "#eef1f4"], [0.001, "#fdf0d9"], *style.FAULTS[1:]]
    bar = style.colour_bar("Missing", tickformat=".0%", len=0.75)
    chart = style.figure(
        traces,
        survey.time_title,
        height=max(160, 90 + ROW_HEIGHT * len(names)),
        xaxis={"type": "date", "showgrid": False},
        yaxis=style.named_rows(names),
        coloraxis={"colorscale": scale, "cmin": 0, "cmax": 1, "colorbar": bar},
        coloraxis_showscale=len(names) > 1,
    )
    lacking = int((shares > 0).sum())
    note = "No reading is missing."
    if lacking:
        which = f"The {len(worst)} worst of the" if lacking > len(worst) else "The"
        note = f"{which} {counted(lacking, 'sensor')} with gaps. Grey is complete."
        note += f" A cell holds {gaps.steps[0]:,} steps." * bool(gaps.steps[0] > 1)
    return Card("Missing readings", note, chart)


def _graph(survey: Survey, shares: pd.Series, position: int) -> Card:
    """The graph at a position, and with a slider at other times if it changes."""
    maps, positions = survey.maps, _snapshots(survey, position)
    snapshots = [survey.links(it) for it in positions]
    most = 2 * MOST_LINKS // (1 + len(positions))
    groups = [maps.links(it, "#7c8b99", most) for it in snapshots]
    traces = [
        trace.update(visible=at == position)
        for at, group in zip(positions, groups, strict=True)
        for trace in group
    ]
    missing = shares.reindex(survey.sensors).fillna(1)
    chart = maps.draw(
        traces,
        missing.to_numpy(),
        [f"{share:.1%} missing" for share in missing],
        colorscale=style.FAULTS,
        cmin=0,
        cmax=max(0.1, missing.max()),
        colorbar=style.colour_bar("Missing", tickformat=".0%"),
    )
    owners = np.repeat(positions, len(groups[0]))
    steps = [
        {
            "label": f"{survey.when(at)}: {counted(len(edges.query('source != target')), 'link')}",
            "args": [{"visible": (owners == at).tolist()}, list(range(len(owners)))],
        }
        for at, edges in zip(positions, snapshots, strict=True)
    ]
    if len(steps) > 1:
        add_slider(chart, "", steps, positions.index(position))
    when = "It changes in time." if len(steps) > 1 else f"{steps[0]['label']}."
    thinned = " Only the heaviest are drawn." * (max(map(len, snapshots)) > most)
    return Card("The graph", f"{survey.graph_source} {when}{thinned} {maps.atlas.note}", chart)


def _snapshots(survey: Survey, position: int) -> list[int]:
    """The chosen position, and a few others that have another graph."""
    network, last = survey.network, survey.network.last_reading
    if every := network.recipe.rebuild_every:
        starts = np.arange(network.recipe.trailing_steps + every, last + 1, every)
    else:
        starts = np.unique(np.r_[0, network.grid.ceil(survey.timeline.changes).clip(0)])
        starts = starts[starts <= last]
    others = np.setdiff1d(starts, starts[starts <= position][-1:])
    return sorted({position, *others[:: max(1, -(-len(others) // (MOST_SNAPSHOTS - 1)))].tolist()})


def _findings(survey: Survey, facts: dict[str, Any]) -> Card:
    rows, title = list(_faults(survey, facts)), "What to look into"
    if not rows:
        return Card(title, lines=["No dead, silent or stuck sensors, no gaps, no odd codes."])
    return Card(
        title,
        "stgnn inspect --json lists every sensor.",
        table=pd.DataFrame(rows[:MOST_FINDINGS], columns=["fault", "where", "detail"]),
    )


def _faults(survey: Survey, facts: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    def period(run: dict[str, Any]) -> str:
        return f"{counted(run['steps'], 'step')} from {survey.when(survey.position(run['from']))}"

    for fault, sensors, detail in [
        ("Dead", facts["dead_sensors"], "no readings"),
        ("Silent", facts["silent_sensors"], "no readings lately"),
        ("Isolated", survey.health["graph"]["isolated_sensors"], "no links"),
    ]:
        if sensors:
            yield fault, some(sensors), detail
    for code in facts["likely_sentinels"]:
        where = some(code["sensors"], 3) if "sensors" in code else counted(code["count"], "reading")
        yield "Odd code", where, f"if it means no value, ingest with {code['option']}"
    for run in sorted(facts["stuck_sensors"], key=lambda run: -run["steps"])[:4]:
        yield "Stuck", some([run["sensor"]]), period(run)
    for gap in facts["network_gaps"] + facts["longest_gaps"]:
        yield "Gap", some([gap["sensor"]]) if "sensor" in gap else "all sensors", period(gap)
