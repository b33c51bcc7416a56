"""Lays a view out with Streamlit. Text goes through escaped HTML, never through Markdown."""

from functools import partial

import streamlit as st

from stgnn.reports.cards import Card, View, markup
from stgnn.reports.style import CONFIG
from stgnn.reports.survey import Survey


def show(question: str, view: View, survey: Survey | None = None) -> None:
    st.html(markup("head", question, view))
    page = "".join(filter(str.isalpha, question))
    for number, row in enumerate(view.rows):
        for place, (column, card) in enumerate(zip(st.columns(len(row)), row, strict=True)):
            key = f"{page}-{number}-{place}"
            with column.container(key=f"card-{key}", height="stretch", gap="xsmall"):
                _card(card, key, survey)


def _card(card: Card, key: str, survey: Survey | None) -> None:
    st.html(markup("caption", card))
    if card.figure is None:
        st.html(markup("body", card))
        return
    st.plotly_chart(
        card.figure,
        key=key,
        theme=None,
        height=card.figure.layout.height,
        config=CONFIG,
        on_select=partial(_pick, key, survey) if card.picks and survey else "ignore",
        selection_mode="points",
    )


def _pick(key: str, survey: Survey) -> None:
    if points := st.session_state[key].selection.points:
        st.session_state["sensor"] = survey.sensors[points[-1]["point_index"]]
