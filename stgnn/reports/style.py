"""The look that all figures share. Its colours can be told apart with any colour blindness."""

import html
import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

INK, MUTED, RULE = "#1c2733", "#5d6b7a", "#e4e8ed"
# Okabe and Ito's palette.
BLUE, ORANGE, GREEN, PINK, SKY, RED = PALETTE = (
    *("#0072b2", "#e69f00", "#009e73"),
    *("#cc79a7", "#56b4e9", "#d55e00"),
)
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
LEVELS = "Viridis"
FAULTS = [[0, "#fdf3e3"], [0.35, "#f4b860"], [0.7, RED], [1, "#6b2100"]]
FONT = '-apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
CHART_HEIGHT, MAP_HEIGHT = 320, 440
LONGEST_LABEL = 34

CONFIG = {
    "displaylogo": False,
    "responsive": True,
    # Plotly's own set has a button that uploads the figure.
    "modeBarButtons": [["zoomIn2d", "zoomOut2d", "resetScale2d"]],
}

_AXIS = {
    "automargin": True,
    "gridcolor": RULE,
    "zeroline": False,
    "tickfont": {"color": MUTED, "size": 12},
    "ticklabelstandoff": 4,
    "title": {"font": {"color": MUTED, "size": 12}, "standoff": 10},
    "separatethousands": True,
    "exponentformat": "none",
}
_TEMPLATE = go.layout.Template(
    layout={
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "colorway": PALETTE,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "font_size": 12},
        "hoverlabel": {"bgcolor": "white", "bordercolor": RULE, "font_color": INK},
    }
)


def figure(traces: list[Any], x: str = "", y: str = "", **layout: Any) -> go.Figure:
    """A figure in the common style. `x` and `y` are the titles of its axes, as plain text."""
    common = {
        "template": _TEMPLATE,
        "height": CHART_HEIGHT,
        "margin": {"l": 8, "r": 16, "t": 12, "b": 8},
        "font": {"family": FONT, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis_title_text": plain(x),
        "yaxis_title_text": plain(y),
    }
    return go.Figure(traces, common).update_layout(**layout)


def plain(text: object) -> str:
    """A user's text for a figure, where Plotly would act on tags, %{fields} and $formulas$."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def named_rows(names: Any) -> dict[str, Any]:
    """A y axis with a name on each row, the first at the top. Hover labels give long ones whole."""
    half = LONGEST_LABEL // 2
    short = [it if len(it) <= LONGEST_LABEL else f"{it[:half]}…{it[1 - half :]}" for it in names]
    return {
        "tickvals": list(range(len(short))),
        "ticktext": [plain(name) for name in short],
        "range": [len(short) - 0.5, -0.5],
        "showgrid": False,
        "ticks": "",
        "tickmode": "array",
        "ticklabelstandoff": 8,
    }


def bars(names: Any, values: Any, title: str, colours: Any, labels: list[str]) -> go.Figure:
    """A bar for each name. The labels are a second axis, so that Plotly makes room for them."""
    trace = go.Bar(
        x=list(values),
        orientation="h",
        marker_color=colours,
        hovertext=[f"{plain(name)}: {label}" for name, label in zip(names, labels, strict=True)],
        hovertemplate="%{hovertext}<extra></extra>",
        width=min(0.62, 0.1 * len(labels)),
    )
    return figure(
        [trace, go.Scatter(yaxis="y2")],
        title,
        showlegend=False,
        xaxis={"zeroline": True, "zerolinecolor": MUTED, "nticks": 5, "tickangle": 0},
        yaxis=named_rows(names),
        yaxis2=named_rows(labels) | {"overlaying": "y", "side": "right", "tickfont_color": INK},
    )


def colour_bar(title: str, **more: Any) -> dict[str, Any]:
    return {
        "title": {"text": plain(title), "side": "right", "font": {"color": MUTED, "size": 12}},
        "thickness": 10,
        # Plotly's buttons appear above it.
        "len": 0.94,
        "y": 0,
        "yanchor": "bottom",
        "ypad": 0,
        "outlinewidth": 0,
        "tickprefix": " ",
        "tickfont": {"color": MUTED, "size": 11},
        "exponentformat": "none",
        "separatethousands": True,
        **more,
    }


def decimals(values: np.ndarray) -> int:
    """Enough for four significant digits of a typical value."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return max(0, 3 - math.floor(math.log10(np.median(sizes)))) if len(sizes) else 0
