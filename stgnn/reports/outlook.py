"""What will happen? The forecast on a map, and one sensor's beside its readings."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from stgnn.errors import StgnnError
from stgnn.features.task import aligned
from stgnn.reports import style
from stgnn.reports.cards import Card, Notice, Tile, View
from stgnn.reports.maps import add_slider
from stgnn.reports.study import Focus, Study
from stgnn.reports.text import counted, number

HISTORY_HORIZONS, LEAST_HISTORY = 3, 36
MOST_POINTS = 500_000
"""Over all sensors and targets, since a report holds the lines of each."""
STATUS_MEANINGS = {
    "stale": "no fresh readings",
    "short_history": "less history than the model reads",
    "new_sensor": "unknown to the model, so a fallback is shown",
}

Line = tuple[np.ndarray, np.ndarray, dict[str, Any]]
"""Positions, every sensor's values at them, and the options of a trace."""


def view(study: Study, focus: Focus, marked: str | None = None) -> View:
    """The map has `marked` selected. It does not depend on the focus's sensor."""
    outlook = Outlook(study, focus.variable, focus.position)
    last = focus.position + study.horizon
    return View(
        f"The forecast of {study.quantity(focus.variable)} for {counted(study.horizon, 'step')} "
        f"of {study.grid.step}, up to {study.when(last)}.",
        outlook.notices(),
        outlook.tiles(),
        [[outlook.map(marked or focus.sensor), outlook.chart(focus.sensor)]],
    )


def leading_sensor(study: Study, variable: str, position: int) -> str:
    """The sensor to show first: of those in good order, the one whose forecast moves most."""
    rows = study.forecast(position).query("variable == @variable")
    spans = rows.groupby("sensor_id").agg(status=("status", "first"), span=("forecast", np.ptp))
    return str(spans.sort_values(["status", "span"], ascending=[True, False]).index[0])


@dataclass(frozen=True)
class Outlook:
    """The forecast of one variable from one position. Arrays are (sensor, time)."""

    study: Study
    variable: str
    position: int

    def column(self, name: str, position: int | None = None) -> np.ndarray:
        table = self.study.forecast(self.position if position is None else position)
        return (
            table.loc[table["variable"] == self.variable, name]
            .to_numpy()
            .reshape(-1, self.study.horizon)
        )

    @cached_property
    def history(self) -> int:
        return max(HISTORY_HORIZONS * self.study.horizon, LEAST_HISTORY)

    @cached_property
    def stride(self) -> int:
        series = len(self.study.sensors) * len(self.study.targets)
        return math.ceil(series * (self.history + 7 * self.study.horizon) / MOST_POINTS)

    @cached_property
    def steps(self) -> np.ndarray:
        """Those that are drawn, counted from 0."""
        return np.arange(0, self.study.horizon, self.stride)

    def notices(self) -> list[Notice]:
        study, notices = self.study, []
        if self.position == study.network.last_reading - study.horizon and study.newest_issue[1]:
            notices.append(Notice(study.newest_issue[1], "warning"))
        if self.position + 1 < study.first_unseen:
            text = (
                f"The model learned from the readings up to {study.when(study.first_unseen - 1)}, "
                "so this forecast is no test of it: it has seen what happened."
            )
            notices.append(Notice(text, "warning"))
        if self.stride > 1:
            text = f"To keep this quick, one step in {self.stride} is drawn. The workbook has all."
            notices.append(Notice(text))
        return notices

    def tiles(self) -> list[Tile]:
        study, point = self.study, self.column("forecast")
        statuses = pd.Series(self.column("status")[:, 0]).value_counts()
        faults = [f"{statuses[it]:,} {it}" for it in STATUS_MEANINGS if it in statuses]
        newest = self.position == study.network.last_reading
        weekday = study.clock(self.position)[0].day_name()
        issued = study.when(self.position).partition(" ")[2]
        tiles = [Tile("Issue time", issued, weekday + ", the newest reading" * newest)]
        for label, at in [("Highest", point.argmax()), ("Lowest", point.argmin())]:
            sensor, step = divmod(int(at), study.horizon)
            place = f"{study.sensors[sensor]}, at step {step + 1}"
            tiles.append(Tile(f"{label} forecast", number(point.flat[at]), place))
        good = f"{statuses.get('ok', 0):,} of {len(point):,}"
        return [*tiles, Tile("Sensors in good order", good, ", ".join(faults) or "all are fresh")]

    def map(self, selected: str) -> Card:
        study, point = self.study, self.column("forecast")[:, self.steps]
        places = style.decimals(point)
        point = point.round(places)
        chart = study.maps.draw(
            study.maps.links(study.links(self.position)),
            point[:, 0],
            selected=selected,
            colorscale=style.LEVELS,
            cmin=point.min(),
            cmax=point.max(),
            colorbar=style.colour_bar(study.quantity(self.variable)),
        )
        hover = f"%{{text}}<br>%{{marker.color:,.{places}f}}<extra></extra>"
        chart.data[-1].hovertemplate = hover
        steps = [
            {
                "label": f"{step + 1}: {study.when(self.position + step + 1)}",
                "args": [{"marker.color": [colours.tolist()]}, [len(chart.data) - 1]],
            }
            for step, colours in zip(self.steps, point.T, strict=True)
        ]
        add_slider(chart, "Step ", steps)
        note = f"Click one, or move the slider. {study.maps.atlas.note}"
        return Card("Every sensor", note, chart, picks=True)

    def chart(self, sensor: str) -> Card:
        study, row = self.study, self.study.sensors.get_loc(sensor)
        past = self.position - np.arange(0, self.history, self.stride)[::-1]
        lines = [self._readings(past, "Readings", style.INK), *self._earlier()]
        lines += self._forecast(self.position, style.BLUE, "Forecast")
        if self.position < study.network.last_reading:
            later = self.position + 1 + self.steps
            lines.append(self._readings(later, "What happened", style.RED))
        traces = [
            go.Scatter(x=study.clock(positions), y=values[row], **options)
            for positions, values, options in lines
        ]
        chart = style.figure(
            traces,
            study.time_title,
            study.quantity(self.variable),
            height=style.MAP_HEIGHT + 40,
            hovermode="x unified",
            legend_traceorder="normal",
            yaxis_hoverformat=f",.{style.decimals(self.column('forecast'))}f",
        )
        issued = study.clock(self.position)[0]
        chart.add_vline(issued, line={"color": style.MUTED, "width": 1, "dash": "dot"})
        by_sensor = {trace: values for trace, (_, values, _) in enumerate(lines)}
        return Card(sensor, self.notes[row], chart, by_sensor=by_sensor, notes=self.notes)

    @cached_property
    def notes(self) -> list[str]:
        """For each sensor."""
        usual = "Eight readings in ten should fall in the band. The dotted line is the issue time."
        return [
            f"Marked {status}: {STATUS_MEANINGS[status]}." if status != "ok" else usual
            for status in self.column("status")[:, 0]
        ]

    def _earlier(self) -> list[Line]:
        """Where nothing has happened yet, the forecast before, if that was a fair test."""
        study, position = self.study, self.position - self.study.horizon
        if self.position < study.network.last_reading or position + 1 < max(1, study.first_unseen):
            return []
        try:
            return self._forecast(position, style.ORANGE, "The forecast before")
        except StgnnError:  # Its known-ahead values have gaps, and it is only an aside.
            return []

    def _forecast(self, position: int, colour: str, name: str) -> list[Line]:
        edge = {"mode": "lines", "line": {"width": 0, "color": colour}, "showlegend": False}
        red, green, blue = hex_to_rgb(colour)
        band = {"fill": "tonexty", "fillcolor": f"rgba({red},{green},{blue},0.18)"}
        if len(self.steps) == 1:
            edge |= {"mode": "markers", "marker": {"symbol": "line-ew-open", "color": colour}}
        options = {
            "q0.1": edge | {"name": "q0.1"},
            "q0.9": edge | band | {"name": "q0.9"},
            "forecast": _line(name, colour),
        }
        return [
            (position + 1 + self.steps, self.column(column, position)[:, self.steps], it)
            for column, it in options.items()
        ]

    def _readings(self, positions: np.ndarray, name: str, colour: str) -> Line:
        study, first = self.study, int(positions[0])
        rows = aligned(study.network, study.sensors, (self.variable,), first, positions[-1] + 1)
        return positions, rows[positions - first, :, 0].T, _line(name, colour)


def _line(name: str, colour: str) -> dict[str, Any]:
    # Without markers, a reading between two gaps would not show.
    return {"name": name, "mode": "lines+markers", "line_color": colour, "marker_size": 4}
