"""What the monitor counts as a fault. Each rule allows for what healthy networks do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from stgnn.errors import some
from stgnn.features.graph import LIFETIME
from stgnn.features.task import aligned
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.intervals import SMALL
from stgnn.jobs.freshness import fresh_time
from stgnn.jobs.live_scores import BOUNDS, LiveScores
from stgnn.network.grid import DAY, TimeGrid
from stgnn.network.network import SensorNetwork

LEAST_DRIFT, DRIFT_NOISE = 1.5, 10
"""The error of n steps is healthy up to 1 + DRIFT_NOISE / sqrt(n) times the backtest's."""
SUDDEN_STEPS = 24
GAP_ALLOWANCE, LONGEST_PATIENCE = 1.5, 2 * DAY
FAR_WIDTHS, RANGE_MARGIN = 5, 0.5
REFERENCE_PERIODS = 8


@dataclass(frozen=True)
class Alert:
    kind: Literal["drift", "silent", "outlier", "stale", "idle"]
    message: str


def usual_period(grid: TimeGrid) -> int:
    """A week of steps, but from 28 to 288."""
    return min(288, max(28, int(7 * DAY / grid.duration)))


def drift_alerts(sums: pd.DataFrame, limit: float | None) -> Iterator[Alert]:
    """From `LiveScores.sums`. Without a limit, the newest steps are also judged alone."""
    for variable, rows in sums[sums["expected"] > 0].groupby("variable"):
        for part in [rows] if limit else [rows, rows.tail(SUDDEN_STEPS)]:
            ratio = part["judged"].sum() / part["expected"].sum()
            allowed = limit or max(LEAST_DRIFT, 1 + DRIFT_NOISE / math.sqrt(len(part)))
            if ratio > allowed:
                yield Alert(
                    "drift",
                    f'The error in "{variable}" since {part["valid_time"].iloc[0]} is {ratio:.2f} '
                    f"times that of the model's backtest, and the limit is {allowed:.2f}. "
                    "Check the readings, or retrain.",
                )
                break


def silent_sensors(model: FittedModel, network: SensorNetwork, sensors: pd.Index) -> pd.DataFrame:
    """Each series without a fresh reading. `alert` marks a silence that its gaps do not explain."""
    grid, stop, targets = network.grid, network.last_reading + 1, model.task.targets
    start = stop - REFERENCE_PERIODS * usual_period(grid)
    observed = ~np.isnan(aligned(network, sensors, targets, start, stop))
    # Only steps at which some sensor reported count, so a closed weekend is nobody's gap.
    active = observed.any(axis=(1, 2))
    positions, observed = start + np.flatnonzero(active), observed[active]
    rows = np.arange(len(observed), dtype=np.int32)[:, None, None]
    latest = np.maximum.accumulate(np.where(observed, rows, -1), axis=0)
    silence = rows - latest
    longest = np.where(observed[1:] & (latest[:-1] >= 0), silence[:-1], 0).max(axis=0, initial=0)
    usual = GAP_ALLOWANCE * np.maximum(longest, np.median(longest, axis=0))
    unusual = silence[-1] > np.minimum(usual, LONGEST_PATIENCE / grid.duration)

    ever = latest[-1] >= 0
    silent = ~ever | (silence[-1] >= int(fresh_time(grid) / grid.duration))
    silent &= _in_service(model, network, sensors)[:, None]
    sensor, variable = at = np.nonzero(silent)
    last_reading = grid.shown(grid.times(positions[latest[-1][at]])).where(ever[at])
    return pd.DataFrame(
        {
            "sensor_id": sensors[sensor],
            "variable": pd.Index(targets)[variable],
            "last_reading": last_reading,
            "steps": silence[-1][at],
            "alert": (unusual & (ever | _reported_in_backtest(model, sensors)))[at],
        }
    )


def far_readings(
    model: FittedModel, network: SensorNetwork, live: LiveScores, recent: int
) -> pd.DataFrame:
    """Each reading far outside the interval of its last forecast.

    Jams and smog do that every day, so `alert` marks only those in the `recent` steps that are
    also well outside all that the sensor read before.
    """
    grid, (_, low, high) = network.grid, live.nearest
    known = model.task.ids.get_indexer(live.sensors)
    width = np.maximum(high - low, SMALL * model.experience.scaler(known).scale)
    widths = np.maximum(low - live.actual, live.actual - high) / width
    time, sensor, variable = at = np.nonzero(widths > FAR_WIDTHS)
    positions, actual = live.period.start + time, live.actual[at]

    reach = REFERENCE_PERIODS * usual_period(grid)
    start = live.period.start - reach
    readings = aligned(network, live.sensors, model.task.targets, start, live.period.stop)
    alert = np.zeros(len(time), bool)
    for row in np.flatnonzero(positions >= live.period.stop - recent):
        before = readings[time[row] : time[row] + reach, sensor[row], variable[row]]
        least, most = np.fmin.reduce(before), np.fmax.reduce(before)
        margin = RANGE_MARGIN * (most - least)
        alert[row] = actual[row] < least - margin or actual[row] > most + margin
    return pd.DataFrame(
        {
            "sensor_id": live.sensors[sensor],
            "variable": live.variables[variable],
            "valid_time": grid.shown(grid.times(positions)),
            "actual": actual,
            **dict(
                zip(["forecast", *BOUNDS], live.nearest[:, time, sensor, variable], strict=True)
            ),
            "widths": widths[at],
            "alert": alert,
        }
    )


def sensor_alerts(silent: pd.DataFrame, outliers: pd.DataFrame) -> Iterator[Alert]:
    if len(ids := silent.loc[silent["alert"], "sensor_id"].unique()):
        yield Alert("silent", f"Silent for longer than their usual gaps: {some(ids)}.")
    if len(rows := outliers[outliers["alert"]]):
        worst = rows.loc[rows["widths"].idxmax()]
        yield Alert(
            "outlier",
            f"Readings far outside their interval at {some(rows['sensor_id'].unique())}. The "
            f'farthest is {worst["actual"]:.4g} at "{worst["sensor_id"]}", {worst["valid_time"]}, '
            f"against {worst[BOUNDS[0]]:.4g} to {worst[BOUNDS[1]]:.4g}.",
        )


def _in_service(model: FittedModel, network: SensorNetwork, sensors: pd.Index) -> np.ndarray:
    lifetimes = network.sensors.filter(LIFETIME).combine_first(model.graph.sensors)
    installed, retired = (
        pd.DatetimeIndex(column)
        for _, column in lifetimes.reindex(sensors, columns=LIFETIME).items()
    )
    now = network.grid.time(network.last_reading)
    return ~((installed > now) | (retired <= now))


def _reported_in_backtest(model: FittedModel, sensors: pd.Index) -> np.ndarray:
    """(sensor, variable). One that did not was already dead when the model was trained."""
    ids, counts = model.task.sensors, model.experience.seen
    if model.held_out:
        ids, counts = tuple(model.held_out.sensors), model.held_out.sensor_sums["count"]
    return pd.DataFrame(counts, index=list(ids)).reindex(sensors, fill_value=0).to_numpy(float) > 0
