"""Archived forecasts beside the readings that have arrived since."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stgnn.features.task import aligned
from stgnn.forecasting.backtest import MAPE_FLOOR_SHARE
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.intervals import DEFAULT_QUANTILES
from stgnn.forecasting.scores import MODEL, Backtest, Sums, figures, terms
from stgnn.network.network import SensorNetwork

BOUNDS = [f"q{level:g}" for level in DEFAULT_QUANTILES]
KEYS = ["model", "variable", "valid_time"]
FIGURES = ["mae", "rmse", "wape", "coverage", "scored"]
UNLIKE_BACKTEST = ["stale", "new_sensor"]


class LiveScores:
    """Takes the forecasts of a period in pieces. Arrays are (valid time, sensor, variable)."""

    def __init__(
        self, model: FittedModel, fingerprint: str, network: SensorNetwork, period: range
    ) -> None:
        self._model, self._fingerprint, self._grid = model, fingerprint, network.grid
        self.sensors = model.task.ids.union(network.sensors.index)
        self.variables, self.period = pd.Index(model.task.targets), period
        self.actual = aligned(network, self.sensors, model.task.targets, period.start, period.stop)
        self.nearest = np.full((3, *self.actual.shape), np.nan)
        """The last forecast of each reading, and its two bounds."""
        self.issued = False
        """Whether the archive had any forecast at all."""
        self._steps = np.full(self.actual.shape, np.iinfo(np.int32).max)
        self._times = network.grid.shown(network.grid.times(np.array(period)))
        self._sums: list[pd.DataFrame] = []

    def add(self, rows: pd.DataFrame) -> None:
        self.issued |= len(rows) > 0
        place = np.stack(
            [
                self._times.get_indexer(rows["valid_time"]),
                _positions(rows["sensor_id"], self.sensors),
                _positions(rows["variable"], self.variables),
            ]
        )
        own = (rows["model"] == self._fingerprint).to_numpy()
        until = self._grid.shown([self._model.experience.until])[0]
        wanted = (place >= 0).all(axis=0) & ~(own & (rows["valid_time"] <= until).to_numpy())
        rows, own, at = rows[wanted], own[wanted], tuple(place[:, wanted])

        values, steps = rows[["forecast", *BOUNDS]].to_numpy().T, rows["step"].to_numpy()
        np.minimum.at(self._steps, at, steps)
        nearest = steps == self._steps[at]
        self.nearest[:, *(index[nearest] for index in at)] = values[:, nearest]

        floor = MAPE_FLOOR_SHARE * self._model.experience.size[at[2]]
        bounds = dict(zip(DEFAULT_QUANTILES, values[1:], strict=True))
        added = dict(terms(values[0], self.actual[at], floor, bounds))
        expected = np.full(len(rows), np.nan)
        if held_out := self._model.held_out:
            like = own & added["count"] & ~rows["status"].isin(UNLIKE_BACKTEST).to_numpy()
            expected[like] = self._expected(held_out, steps[like], *(it[like] for it in at))
        added |= {"expected": expected, "judged": added["absolute"] * ~np.isnan(expected)}
        keys = {key: rows[key].array for key in KEYS}
        self._sums.append(pd.DataFrame(keys | added).groupby(KEYS, as_index=False).sum())

    def sums(self) -> pd.DataFrame:
        """A row for each model, variable and valid time that has a reading.

        `judged` is the error of the forecasts that are like the backtest's, and `expected` is
        what the backtest gives for those.
        """
        if not self._sums:
            return pd.DataFrame(columns=[*KEYS, "count", "judged", "expected"])
        sums = pd.concat(self._sums).astype({"model": "str", "variable": "str"})
        return sums.groupby(KEYS, as_index=False).sum().query("count > 0")

    def _expected(
        self,
        backtest: Backtest,
        step: np.ndarray,
        time: np.ndarray,
        sensor: np.ndarray,
        variable: np.ndarray,
    ) -> np.ndarray:
        """The backtest's MAE at this step, times how much harder this hour and sensor were."""
        by_step = backtest.step_sums[MODEL]
        overall = by_step["absolute"].sum(axis=0) / by_step["count"].sum(axis=0).clip(1)

        def hardness(sums: Sums, groups: np.ndarray) -> np.ndarray:
            usual = sums["count"] * overall
            ratio = np.divide(sums["absolute"], usual, np.ones_like(usual), where=usual > 0)
            return np.vstack([ratio, np.ones_like(overall)])[groups, variable]

        sensor = pd.Index(backtest.sensors).get_indexer(self.sensors)[sensor]
        relative = hardness(by_step, step - 1) * hardness(backtest.sensor_sums, sensor)
        hour = self._times.hour.to_numpy()[time]
        return overall[variable] * relative * hardness(backtest.hour_sums, hour)


def scored_by(sums: pd.DataFrame, keys: Iterable[str]) -> pd.DataFrame:
    """Scores from `LiveScores.sums`. `drift` is the error as a multiple of the backtest's."""
    keys = list(keys)
    totals = sums.groupby(keys).sum(numeric_only=True)
    columns = {str(name): values.to_numpy() for name, values in totals.items()}
    scores = pd.DataFrame([figures(columns, row) for row in range(len(totals))], columns=FIGURES)
    scores = scores.astype(float).astype({"scored": int}).set_axis(totals.index)
    drift = totals["judged"] / totals["expected"].replace(0, np.nan) if len(totals) else np.nan
    return scores.assign(drift=drift).reset_index()


def _positions(column: pd.Series, index: pd.Index) -> np.ndarray:
    return index.get_indexer(column.cat.categories)[column.cat.codes]
