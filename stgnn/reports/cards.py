"""What a view is made of. The report and the dashboard each lay these parts out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import jinja2
import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stgnn.reports.text import cell, heading

QUESTIONS = {
    "forecast": "What will happen?",
    "trust": "Can I trust it?",
    "data": "Is my data sound?",
    "learned": "What did it learn?",
    "runs": "Which run is best?",
}
DASHBOARD_QUESTIONS = QUESTIONS | {"graph": "How is it linked?"}
"""The last is worked out a part at a time, as it is asked for, so a report does not have it."""
LISTED = 10
"""Rows of a table that shows the worst or the best."""


class Notice(NamedTuple):
    text: str
    kind: Literal["note", "warning"] = "note"


class Tile(NamedTuple):
    """One figure to take in at a glance."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Card:
    title: str
    note: str = ""
    figure: go.Figure | None = None
    table: pd.DataFrame | None = None
    lines: Sequence[str] = ()
    commands: Sequence[str] = ()
    picks: bool = False
    """Whether a click on the figure's last trace selects the sensor at that position."""
    by_sensor: Mapping[int, np.ndarray] = field(default_factory=dict)
    """For a figure of one sensor: by trace, the y values (sensor, point) of every sensor."""
    notes: Sequence[str] = ()
    """Beside `by_sensor`, the note for each sensor."""


@dataclass(frozen=True)
class View:
    """The answer to one of the `QUESTIONS`. Cards in one row stand side by side."""

    summary: str = ""
    notices: Sequence[Notice] = ()
    tiles: Sequence[Tile] = ()
    rows: Sequence[Sequence[Card]] = ()


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("stgnn.reports", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals |= {"cell": cell, "heading": heading}


def markup(part: str, *arguments: Any) -> str:
    """A part of parts.html, in which all text is escaped."""
    return str(getattr(templates.get_template("parts.html").module, part)(*arguments))
