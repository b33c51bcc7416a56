"""Sensors and their links on a map. It is plain SVG, so it needs no WebGL."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stgnn.reports import style
from stgnn.reports.atlas import Atlas
from stgnn.reports.style import plain
from stgnn.reports.tiles import backdrop, mercator

MOST_LINKS = 5000
LINK_STYLES = ((0.6, 0.35), (1.0, 0.55), (1.8, 0.85))
"""The width and opacity of the lightest, middle and heaviest third of the links."""


@dataclass(frozen=True)
class Maps:
    """Draws the maps of one network."""

    atlas: Atlas
    tiles: str | None = None

    @property
    def tiled(self) -> bool:
        return self.tiles is not None and self.atlas.kind == "globe"

    @cached_property
    def points(self) -> np.ndarray:
        return mercator(self.atlas.points) if self.tiled else self.atlas.points

    def links(
        self,
        edges: pd.DataFrame,
        colour: str = "#b4bfca",
        most: int = MOST_LINKS,
        *,
        bold: bool = False,
    ) -> list[go.Scatter]:
        """Traces for an edge list. Of too many links, each sensor keeps its heaviest."""
        index = self.atlas.sensors.get_indexer
        edges = heaviest(edges, max(1, most // len(self.atlas.sensors)), unless_within=most)
        ends = np.column_stack([index(edges["source"]), index(edges["target"])])
        drawn = (ends >= 0).all(axis=1)
        third = np.ceil(3 * edges["weight"].rank(pct=True).to_numpy()[drawn]) - 1
        traces = []
        for number, (width, opacity) in enumerate(LINK_STYLES):
            pairs = np.unique(np.sort(ends[drawn][third == number]), axis=0)
            path = np.full((len(pairs), 3, 2), np.nan)
            path[:, :2] = self.points[pairs]
            width, opacity = (2 * width + 0.5, 1) if bold else (width, opacity)
            line = {"line": {"color": colour, "width": width}, "opacity": opacity}
            traces.append(_trace(path.reshape(-1, 2), mode="lines", hoverinfo="skip", **line))
        return traces

    def draw(
        self,
        links: list[go.Scatter],
        values: np.ndarray | None = None,
        details: Sequence[str] | None = None,
        selected: str | None = None,
        **colouring: Any,
    ) -> go.Figure:
        """The sensors over `links`, coloured by `values`. A cross marks a sensor that has none."""
        sensors = self.atlas.sensors
        size = float(np.clip(130 / math.sqrt(len(sensors)), 5, 15))
        marker = {"size": size, "color": style.SKY if values is None else values, **colouring}
        marker["line"] = {"width": size / 20, "color": "#46535f"}
        if values is not None and np.isnan(values).any():
            marker["symbol"] = np.where(np.isnan(values), "x-thin", "circle")
        names = [f"<b>{plain(name)}</b>" for name in sensors]
        if details is not None:
            names = [
                "<br>".join([name, *plain(it).split("\n")])
                for name, it in zip(names, details, strict=True)
            ]
        points = _trace(
            self.points,
            mode="markers",
            marker=marker,
            text=names,
            hovertemplate="%{text}<extra></extra>",
            selectedpoints=None if selected is None else [sensors.get_loc(selected)],
            selected={
                "marker": {"size": size + 12, "color": style.RED if values is None else None}
            },
            unselected={"marker": {"size": size, "opacity": 1}},
        )
        return style.figure(
            [*links, points],
            height=style.MAP_HEIGHT,
            showlegend=False,
            dragmode="pan",
            **self._ground(),
        )

    def _ground(self) -> dict[str, Any]:
        on_globe = self.atlas.kind == "globe" and not self.tiled
        x: dict[str, Any] = {"visible": on_globe or self.atlas.kind == "plane", "nticks": 5}
        x |= {"gridcolor": "#eef1f4", "tickangle": 0}
        y = x | {"scaleanchor": "x"}
        if on_globe:
            stretch = 1 / max(0.1, math.cos(math.radians(np.median(self.points[:, 1]))))
            x |= {"ticksuffix": "°", "title_text": "Longitude"}
            y |= {"ticksuffix": "°", "title_text": "Latitude", "scaleratio": stretch}
        pictures = backdrop(self.tiles, self.points) if self.tiles and self.tiled else {}
        return {"xaxis": x, "yaxis": y} | pictures


def _trace(points: np.ndarray, **options: Any) -> go.Scatter:
    x, y = points.astype(np.float32).T.copy()
    return go.Scatter(x=x, y=y, **options)


def heaviest(edges: pd.DataFrame, count: int, unless_within: int = 0) -> pd.DataFrame:
    """The `count` heaviest links into each sensor from others, or all if there are few enough."""
    edges = edges[edges["source"] != edges["target"]]
    if len(edges) <= unless_within:
        return edges
    return edges.sort_values("weight", ascending=False, kind="stable").groupby("target").head(count)


def add_slider(chart: go.Figure, prefix: str, steps: list[dict[str, Any]], active: int = 0) -> None:
    """A slider below a map, whose `steps` each have a label and the arguments of a restyle."""
    slider = {
        "steps": [step | {"method": "restyle"} for step in steps],
        "active": active,
        "currentvalue": {"prefix": prefix, "font": {"color": style.INK, "size": 13}},
        # Plotly would write a crowd of labels under the rail.
        "font": {"color": "rgba(0,0,0,0)", "size": 1},
        "pad": {"t": 46 if chart.layout.xaxis.visible else 8},
        "bgcolor": style.SKY,
        "activebgcolor": style.BLUE,
        "bordercolor": "white",
        "tickcolor": style.MUTED,
        "ticklen": 4,
    }
    chart.update_layout(sliders=[slider], height=style.MAP_HEIGHT + 40)
