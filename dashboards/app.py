"""The script that Streamlit runs. `stgnn dashboard` starts it."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files

import streamlit as st
from stgnn.dashboards import workspace
from stgnn.dashboards.questions import page
from stgnn.dashboards.sidebar import Choice, choose
from stgnn.dashboards.workspace import FRESH_SECONDS, Workspace

from stgnn.errors import StgnnError
from stgnn.reports import learning, soundness, trust
from stgnn.reports.cards import DASHBOARD_QUESTIONS
from stgnn.reports.study import Study
from stgnn.tracking.store import DATABASE

STYLE = """
[data-testid="stMainBlockContainer"] { max-width: 1480px; padding: 4.8rem 2rem 3rem; }
[data-testid="stHeader"] { background: white; border-bottom: 1px solid var(--rule); }
[data-testid="stSidebarHeader"]::before {
  content: "stgnn"; color: var(--blue); font-size: 22px; font-weight: 700;
}
[data-testid="stColumn"] { min-width: min(100%, 420px); }
[class*="st-key-card-"] { padding: 15px; }
"""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("places", nargs="*", default=["."])
    parser.add_argument("--tiles")
    asked, _ = parser.parse_known_args()

    st.set_page_config("stgnn", layout="wide", initial_sidebar_state=280)
    st.html(f"<style>{files('stgnn.reports').joinpath('parts.css').read_text()}{STYLE}</style>")
    with st.spinner("Opening the data"):
        found = Workspace.search(asked.places)
        shown = _state(found)
        with st.sidebar:
            choice = choose(found, asked.tiles)
    pages = [
        st.Page(partial(page, key, choice), title=question, url_path=key)
        for key, question in DASHBOARD_QUESTIONS.items()
    ]
    current = st.navigation(pages, position="top")
    if st.session_state.get("page") != current.title:
        st.session_state.update(page=current.title, visit=st.session_state.get("visit", 0) + 1)
    current.run()
    with st.sidebar:
        _prepare_other_pages(choice)
        _follow_changes(asked.places, shown)


def _prepare_other_pages(choice: Choice) -> None:
    """Do their slow work now, so that they open at once."""
    survey, focus = choice.survey, choice.focus
    if survey is None or focus is None or st.session_state.get("prepared") == id(survey):
        return
    # A page says what went wrong when it is opened.
    with suppress(StgnnError), st.spinner("Preparing the other pages"):
        soundness.view(survey, focus.variable, focus.position)
        if isinstance(survey, Study):
            learning.view(survey, focus, "")
            trust.view(survey, focus.variable)
    st.session_state["prepared"] = id(survey)


def _state(found: Workspace) -> dict[str, int]:
    places = [*found.networks, *found.models, *found.archives, DATABASE]
    return {place: workspace.stamp(place) for place in places}


@st.fragment(run_every=FRESH_SECONDS)
def _follow_changes(places: Sequence[str], shown: dict[str, int]) -> None:
    if _state(Workspace.search(places)) != shown:
        st.rerun()


main()
