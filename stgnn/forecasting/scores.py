"""Scores that accumulate as sums, so that they do not depend on how forecasts are batched."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stgnn.forecasting.intervals import DEFAULT_QUANTILES

MODEL = "model"
Sums = Mapping[str, np.ndarray]
"""The sum of each of the `terms`, as (group, variable)."""


def terms(
    forecast: np.ndarray,
    actual: np.ndarray,
    floor: np.ndarray,
    quantiles: Mapping[float, np.ndarray],
) -> Iterator[tuple[str, np.ndarray]]:
    """What each forecast adds to the sums. MAPE leaves out readings smaller than `floor`."""
    observed = ~np.isnan(actual)
    actual = np.where(observed, actual, 0)
    error, size = np.abs(forecast - actual) * observed, np.abs(actual)
    large = (size >= floor) & (size > 0)
    yield from {"count": observed, "absolute": error, "size": size, "large": large}.items()
    yield "squared", np.square(error)
    yield "relative", error / np.where(large, size, np.inf)
    if quantiles:
        low, high = (quantiles[level] for level in DEFAULT_QUANTILES)
        yield "covered", (low <= actual) & (actual <= high) & observed
        yield "width", (high - low) * observed
        losses = ((actual - at) * (level - (actual < at)) for level, at in quantiles.items())
        yield "pinball", sum(losses) * observed / len(quantiles)


def figures(sums: Sums, part: Any = ...) -> dict[str, Any]:
    """The scores of a part of the sums. None stands for a score of no values."""
    total = {name: float(values[part].sum()) for name, values in sums.items()}

    def ratio(name: str, over: str = "count") -> float | None:
        return total[name] / total[over] if total[over] else None

    squared, large = ratio("squared"), ratio("large")
    scores = {
        "mae": ratio("absolute"),
        "rmse": squared and squared**0.5,
        "wape": ratio("absolute", "size"),
        "mape": ratio("relative", "large"),
        "mape_left_out": None if large is None else 1 - large,
    }
    if "covered" in sums:
        scores |= {
            "coverage": ratio("covered"),
            "width": ratio("width"),
            "pinball": ratio("pinball"),
        }
    return scores | {"scored": int(total["count"])}


@dataclass(frozen=True)
class Backtest:
    """How forecasts compared with what happened, beside the baselines."""

    start: str
    end: str
    """The first and last valid times."""
    issues: int
    variables: Sequence[str]
    sensors: Sequence[str] = field(repr=False)
    mape_floor: Sequence[float]
    step_sums: Mapping[str, Sums] = field(repr=False)
    """Of the model and of each baseline."""
    sensor_sums: Sums = field(repr=False)
    hour_sums: Sums = field(repr=False)
    time_sums: Sums = field(default_factory=dict, repr=False)
    """The count and the absolute error at each valid time from `start` to `end`."""
    every: int = 1
    """Steps between issue times. More than 1 only where training had no time to score them all."""
    held_out: bool = False
    """Whether this is the result kept from training, rather than one on the data given."""
    forecasts: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def mae(self) -> float:
        return figures(self.step_sums[MODEL])["mae"]

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each forecaster, variable and step. Step "all" is the whole horizon."""
        tables = {
            name: self._table(
                sums, "step", {n + 1: n for n in range(len(sums["count"]))} | {"all": slice(None)}
            )
            for name, sums in self.step_sums.items()
        }
        return pd.concat(tables, names=["forecaster"]).reset_index(0).reset_index(drop=True)

    @property
    def by_sensor(self) -> pd.DataFrame:
        return self._table(
            self.sensor_sums, "sensor_id", {it: n for n, it in enumerate(self.sensors)}
        )

    @property
    def by_hour(self) -> pd.DataFrame:
        """By the valid time's hour on the local clock."""
        table = self._table(self.hour_sums, "hour", {hour: hour for hour in range(24)})
        return table[table["scored"] > 0].reset_index(drop=True)

    @property
    def verdicts(self) -> list[str]:
        """For each variable, whether the model beat the best baseline."""
        return [f"{name}: {self._verdict(column)}." for column, name in enumerate(self.variables)]

    def to_json(self, *, breakdowns: bool = True) -> dict[str, Any]:
        """The top-level scores pool the variables. `variables` has each on its own."""
        variables = {
            name: self._summary(column) | {"mape_floor": self.mape_floor[column]}
            for column, name in enumerate(self.variables)
        }
        period = {"from": self.start, "to": self.end, "issues": self.issues, "every": self.every}
        result = period | self._summary(slice(None))
        result |= {"held_out": self.held_out, "variables": variables, "verdicts": self.verdicts}
        for name in ("by_sensor", "by_hour") if breakdowns else ():
            result[name] = getattr(self, name).replace(np.nan, None).to_dict("records")
        return result

    def __str__(self) -> str:
        overall = self.scores.query("step == 'all'").drop(columns="step")
        return "\n".join([overall.to_string(index=False), *self.verdicts])

    def _table(self, sums: Sums, title: str, groups: Mapping[Any, Any]) -> pd.DataFrame:
        table = pd.DataFrame(
            {"variable": variable, title: label, **figures(sums, (rows, column))}
            for column, variable in enumerate(self.variables)
            for label, rows in groups.items()
        )
        return table.astype(dict.fromkeys(table.columns[2:-1], float))

    def _summary(self, columns: int | slice) -> dict[str, Any]:
        summaries: dict[str, dict[str, Any]] = {}
        for name, sums in self.step_sums.items():
            steps = [
                {"step": n + 1, **figures(sums, (n, columns))} for n in range(len(sums["count"]))
            ]
            summaries[name] = figures(sums, (slice(None), columns)) | {"by_step": steps}
        model = summaries.pop(MODEL)
        better = [name for name, it in summaries.items() if (it["mae"] or 0) < (model["mae"] or 0)]
        return model | {"baselines": summaries, "loses_to": better}

    def _verdict(self, column: int) -> str:
        errors = {
            name: figures(sums, (..., column))["mae"] for name, sums in self.step_sums.items()
        }
        if (model := errors.pop(MODEL)) is None:
            return "there were no readings to score"
        best = min(errors, key=errors.__getitem__)
        outcome = {1: "loses to", 0: "ties with", -1: "beats"}[int(np.sign(model - errors[best]))]
        evidence = f"MAE {model:.4g} against {errors[best]:.4g}"
        return f"the model {outcome} the best baseline, {best}: {evidence}"


@dataclass(frozen=True)
class CommunityBacktest(Backtest):
    """A backtest whose sensors are grouped."""

    communities: Mapping[str, int] = field(default_factory=dict, repr=False)
    """Of each sensor."""

    @property
    def by_community(self) -> pd.DataFrame:
        """Each scored reading counts once, so a sensor with gaps weighs less."""
        labels = np.array([self.communities[sensor] for sensor in self.sensors])
        groups = {int(label): labels == label for label in np.unique(labels)}
        table = self._table(self.sensor_sums, "community", groups)
        table.insert(2, "sensors", np.bincount(labels)[table["community"]])
        return table

    def to_json(self, *, breakdowns: bool = True) -> dict[str, Any]:
        rows = self.by_community.replace(np.nan, None).to_dict("records")
        return super().to_json(breakdowns=breakdowns) | {"by_community": rows}
