"""The page of questions about the graph. Each is worked out when it is first asked."""

from dataclasses import replace

import streamlit as st
from stgnn.dashboards import workspace

from stgnn.api.graph import graph
from stgnn.network.network import SensorNetwork
from stgnn.nn.embedding import EMBEDDERS
from stgnn.reports import wiring
from stgnn.reports.cards import View
from stgnn.reports.digests import TITLES, Answer
from stgnn.reports.study import Focus, Study
from stgnn.reports.survey import Survey
from stgnn.structure.embedding import USUAL_METHOD
from stgnn.structure.snapshot import Snapshot


def view(survey: Survey, focus: Focus, network: str, model: str | None) -> View:
    question = st.segmented_control(
        "Question",
        list(TITLES),
        default="communities",
        required=True,
        format_func=TITLES.__getitem__,
        key="question",
        label_visibility="collapsed",
    )
    options = {}
    if question == "embeddings":
        methods = list(EMBEDDERS)
        options["method"] = st.sidebar.selectbox("Method", methods, methods.index(USUAL_METHOD))
        if not isinstance(survey, Study):
            if st.session_state.get("sensor") not in survey.sensors:
                st.session_state["sensor"] = focus.sensor
            sensor = st.sidebar.selectbox("Sensor", survey.sensors, key="sensor")
            focus = replace(focus, sensor=sensor)
    changes = survey.network.recipe.rebuild_every or len(survey.timeline) > 1
    at = survey.grid.label(focus.position) if changes else None
    model = model if isinstance(survey, Study) else None
    stamps = {place: workspace.stamp(place) for place in (network, model) if place}
    with st.spinner("Working it out"):
        snapshot, answer = _answer(survey.network, model, stamps, at, str(question), options)
    return wiring.view(survey.maps, snapshot, answer, focus)


@st.cache_resource(max_entries=16, show_spinner=False)
def _answer(
    _network: SensorNetwork,
    model: str | None,
    stamps: dict[str, int],
    at: str | None,
    question: str,
    options: dict[str, str],
) -> tuple[Snapshot, Answer]:
    """Streamlit leaves `_network` out of its key, so `stamps` stand for it."""
    structure = graph(_network, workspace.forecaster(model) if model else None, at=at)
    return structure.snapshot, getattr(structure, question)(**options)
