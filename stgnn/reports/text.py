"""How figures and column names are written, in the terminal and on pages alike."""

from numbers import Integral
from typing import Any

SHARES = {"wape", "mape", "coverage", "graph_gain", "weight", "missing", "beats"}
SPELLINGS = {it.lower(): it for it in ("MAE", "RMSE", "WAPE", "MAPE", "AUC", "PageRank")}
GRAPH_SOURCES = {
    "edges": "From your edge list.",
    "correlation": "From correlations of the readings.",
    "none": "The network has no graph.",
    "model": "The model's own.",
    **dict.fromkeys(["nearest", "gaussian", "radius"], "From the coordinates."),
}


def number(value: float) -> str:
    """About four significant digits."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def cell(column: str, value: Any) -> str:
    """A value of a table. The column's name decides how it is written."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return f"{value:,}"
    if value is None or value != value:
        return "-"
    return f"{value:.1%}" if column in SHARES else number(value)


def heading(column: str) -> str:
    return " ".join(SPELLINGS.get(word, word) for word in column.split("_"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
