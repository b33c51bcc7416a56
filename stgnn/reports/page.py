"""All views as one HTML file, which needs no server and may reach none but the tiles'."""

import base64
from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from stgnn.reports.cards import QUESTIONS, Card, View, templates
from stgnn.reports.study import Study
from stgnn.reports.style import CONFIG
from stgnn.reports.tiles import tile_origin
from stgnn.reports.workbook import MEDIA_TYPE, workbook

MOST_WORKBOOK_ROWS = 30_000
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"


def html(
    study: Study, views: Mapping[str, Mapping[str, View]], sensor: str, forecast: pd.DataFrame
) -> str:
    """`views` is by question and then by variable. The page opens with `sensor` selected."""
    figures, origin = _Figures(), tile_origin(study.tiles) if study.tiles else ""

    download = None
    if len(forecast) <= MOST_WORKBOOK_ROWS:
        download = f"data:{MEDIA_TYPE};base64,{base64.b64encode(workbook(forecast)).decode()}"
    return templates.get_template("report.html").render(
        study=study,
        questions=QUESTIONS,
        views=views,
        sensor=sensor,
        figures=figures,
        download=download,
        policy=f"{POLICY}; img-src data: {origin}",
        version=version("stgnn"),
        plotly=Markup(get_plotlyjs()),
        asset=lambda name: Markup(files("stgnn.reports").joinpath(name).read_text("utf-8")),
    )


class _Figures:
    """Collects the figures as the page names them. Maps share traces, so each is kept once."""

    def __init__(self) -> None:
        self._traces: dict[str, int] = {}
        self._figures: list[dict[str, Any]] = []

    def add(self, card: Card, *, picks: bool) -> int:
        """`picks` is whether the card's view can follow a click."""
        assert card.figure is not None
        figure = card.figure.to_dict()
        traces = (to_json_plotly(trace) for trace in figure["data"])
        self._figures.append(
            {
                "traces": [self._traces.setdefault(it, len(self._traces)) for it in traces],
                "layout": figure["layout"],
                "config": CONFIG,
                "picks": card.picks and picks,
                "bySensor": {trace: _packed(it) for trace, it in card.by_sensor.items()},
                "notes": _pooled(card.notes),
            }
        )
        return len(self._figures) - 1

    def as_json(self) -> Markup:
        """For a script element, which the text </script> or <!-- must not end."""
        content = f'{{"traces": [{",".join(self._traces)}], "figures": '
        return Markup(f"{content}{to_json_plotly(self._figures)}}}".replace("<", "\\u003c"))


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(np.ascontiguousarray(values, "<f4").data).decode()


def _pooled(texts: Any) -> dict[str, list[Any]]:
    codes, distinct = pd.factorize(pd.Index(texts, dtype="str"))
    return {"codes": codes.tolist(), "texts": distinct.tolist()}
