"""The choices that all pages share: model, network, variable, time and sensor."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import streamlit as st
from stgnn.dashboards import workspace
from stgnn.dashboards.workspace import Workspace

from stgnn.errors import StgnnError
from stgnn.reports.outlook import leading_sensor
from stgnn.reports.study import Focus, Study
from stgnn.reports.survey import Survey

NO_MODEL = "(none)"


@dataclass(frozen=True)
class Choice:
    found: Workspace
    model: str | None = None
    network: str | None = None
    survey: Survey | None = None
    focus: Focus | None = None
    troubles: Sequence[str] = ()
    """Why what was chosen could not be opened."""


def choose(found: Workspace, tiles: str | None) -> Choice:
    if not found.networks:
        return Choice(found)
    model = None
    if found.models:
        model = st.selectbox(
            "Model", [*found.models, NO_MODEL], key="model", on_change=_follow_model
        )
        model = None if model == NO_MODEL else model
    if st.session_state.get("network") not in found.networks:
        fit = {it: workspace.suits(model, it) if model else 0 for it in found.networks}
        st.session_state["network"] = max(fit, key=fit.__getitem__)
    network = st.selectbox(
        "Network", found.networks, key="network", on_change=_follow_network, args=[found.models]
    )
    troubles = []
    # If the model cannot be used, the data can still be looked at.
    for tried in dict.fromkeys([model, None]):
        try:
            survey = workspace.survey(network, tried, tiles)
            newest = survey.newest_issue[0]
        except StgnnError as error:
            troubles.append(str(error))
        else:
            return Choice(found, model, network, survey, _focus(survey, newest), troubles)
    return Choice(found, troubles=troubles[-1:])


def _focus(survey: Survey, newest: int) -> Focus:
    study = survey if isinstance(survey, Study) else None
    variable = survey.targets[0]
    if len(survey.targets) > 1:
        variable = st.selectbox("Variable", survey.targets, key="variable")
    position = _position(survey, newest, study.horizon if study else 1)
    if study is None:
        return Focus(variable, position, survey.sensors[0])
    if st.session_state.get("sensor") not in study.sensors:
        st.session_state["sensor"] = leading_sensor(study, variable, newest)
        _mark()
    return Focus(
        variable, position, st.selectbox("Sensor", study.sensors, key="sensor", on_change=_mark)
    )


def _position(survey: Survey, newest: int, stride: int) -> int:
    """The issue time. Until the user moves it, it follows the newest reading."""
    state, grid = st.session_state, survey.grid
    chosen = state.get("position")
    position = newest if chosen is None else max(0, min(newest, chosen))

    def move(to: int | None) -> None:
        state["position"] = None if to is None or to >= newest else to

    def typed() -> None:
        if state["time"] is None:
            return move(None)
        local = pd.Timestamp(state["time"]).tz_localize(grid.timezone, True, "shift_forward")
        return move(survey.position(local))

    first, shown, last = survey.clock([0, position, newest]).to_pydatetime()
    state["time"] = shown
    st.datetime_input(
        "Issue time" if isinstance(survey, Study) else "Time",
        value=None,
        min_value=first,
        max_value=last,
        key="time",
        on_change=typed,
        format="YYYY-MM-DD",
        step=int(min(3600, max(1, grid.duration.total_seconds()))),
    )
    buttons = {"Earlier": position - stride, "Later": position + stride, "Newest": None}
    with st.container(horizontal=True, gap="xsmall"):
        for label, to in buttons.items():
            at_end = position == (0 if label == "Earlier" else newest)
            st.button(label, on_click=move, args=(to,), disabled=at_end, width="stretch")
    return position


def _mark() -> None:
    """Have the map mark the sensor. A click does that itself, and so keeps the map's zoom."""
    st.session_state["marked"] = st.session_state["sensor"]


def _follow_model() -> None:
    """Another model may need another network."""
    state = st.session_state
    if state["model"] != NO_MODEL and workspace.suits(state["model"], state["network"]) < 1:
        del state["network"]
        state["position"] = None


def _follow_network(models: Sequence[str]) -> None:
    """Another network may need another model."""
    state = st.session_state
    state["position"] = None
    if models and not (
        state["model"] in models and workspace.suits(state["model"], state["network"])
    ):
        state["model"] = next(
            (it for it in models if workspace.suits(it, state["network"])), NO_MODEL
        )
