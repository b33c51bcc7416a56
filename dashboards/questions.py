"""A page for each question."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path

import streamlit as st
from stgnn.dashboards import workspace
from stgnn.dashboards.layout import show
from stgnn.dashboards.sidebar import Choice

from stgnn.errors import StgnnError
from stgnn.reports import learning, live, outlook, runs, soundness, trust
from stgnn.reports.cards import DASHBOARD_QUESTIONS, QUESTIONS, Card, Notice, View
from stgnn.reports.study import Focus, Study
from stgnn.reports.workbook import MEDIA_TYPE, MOST_ROWS, workbook


def page(key: str, choice: Choice) -> None:
    """Show the answer, or else what is needed for one."""
    survey, focus = choice.survey, choice.focus
    try:
        if key == "runs":
            view = _runs(choice)
        elif key == "data" and survey and focus:
            view = soundness.view(survey, focus.variable, focus.position)
        elif key == "graph" and survey and focus and choice.network:
            # The other pages need not wait for NetworkX to be imported.
            from stgnn.dashboards import graph_page

            view = graph_page.view(survey, focus, choice.network, choice.model)
        elif isinstance(survey, Study) and focus:
            view = _OF_A_MODEL[key](survey, focus)
        else:
            view = _first_steps(choice)
    except StgnnError as error:
        view = View(notices=[Notice(str(error), "warning")])
    show(DASHBOARD_QUESTIONS[key], view, survey)


def _forecast(study: Study, focus: Focus) -> View:
    table = study.forecast(focus.position)
    st.sidebar.download_button(
        "Download as xlsx",
        partial(workbook, table),
        "forecast.xlsx",
        MEDIA_TYPE,
        type="primary",
        width="stretch",
        on_click="ignore",
        disabled=len(table) > MOST_ROWS,
    )
    # Whatever draws the map anew must mark the sensor that was last clicked.
    drawn = id(study), focus.variable, focus.position, st.session_state["visit"]
    if st.session_state.get("drawn") != drawn:
        st.session_state.update(drawn=drawn, marked=focus.sensor)
    return outlook.view(study, focus, st.session_state["marked"])


def _learned(study: Study, focus: Focus) -> View:
    step = st.sidebar.slider("Step to explain", 1, study.horizon) if study.horizon > 1 else 1
    return learning.view(study, replace(focus, step=step), "Click a sensor on a map to explain it.")


_OF_A_MODEL: dict[str, Callable[[Study, Focus], View]] = {
    "forecast": _forecast,
    "trust": lambda study, focus: trust.view(study, focus.variable),
    "learned": _learned,
}


def _runs(choice: Choice) -> View:
    study, model, network = choice.survey, choice.model, choice.network
    if not (isinstance(study, Study) and model and network and choice.focus):
        return runs.view(_contest(None), None, View())
    contest = _contest(workspace.forecaster(model).find_run())
    try:
        result = None
        if archives := choice.found.archives_on(study.grid):
            archive = st.sidebar.selectbox("Archive to monitor", archives)
            stamps = [workspace.stamp(it) for it in (model, network, archive)]
            result = workspace.monitoring(model, network, archive, stamps)
        monitor = live.view(study, choice.focus.variable, result)
    except StgnnError as error:
        monitor = View(notices=[Notice(str(error), "warning")])
    return runs.view(contest, study.model, monitor)


def _contest(own: str | None) -> runs.Contest:
    try:
        if not (groups := workspace.run_groups()):
            return runs.Contest()
        names = sorted(groups, key=lambda name: own not in groups[name]["run_id"].to_numpy())
        name = st.sidebar.selectbox("Runs to compare", names) if len(names) > 1 else names[0]
        return workspace.contest(groups[name], own)
    except StgnnError as error:
        return runs.Contest(trouble=str(error))


def _first_steps(choice: Choice) -> View:
    notices = [Notice(trouble, "warning") for trouble in choice.troubles]
    # The command must not replace a model that is there.
    out = next(
        it for it in chain(["model"], map("model-{}".format, count(2))) if not Path(it).exists()
    )
    training = shlex.join(["stgnn", "train", choice.network or "network", "--out", out])
    follows = "What you make will appear here."
    if choice.network:
        card = Card(
            "Train a model",
            f'It takes one to five minutes. {follows} Meanwhile, try "{QUESTIONS["data"]}"',
            commands=[training],
        )
        return View("This page needs a model of this network.", notices, rows=[[card]])
    ingest = "stgnn ingest readings.csv --sensors sensors.csv --out network"
    cards = [
        Card("Try the sample", "A year of footfall in Auckland.", commands=["stgnn demo"]),
        Card(
            "Bring your own readings", "The sensor table is optional.", commands=[ingest, training]
        ),
    ]
    return View(f"There is no network here yet. {follows}", notices, rows=[cards])
