"""The one path from a network to model inputs, for training, backtests and forecasts alike."""

import math
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from stgnn.features.calendar import calendar, holidays, time_of_day
from stgnn.features.graph import ModelGraph
from stgnn.features.history import History, around
from stgnn.features.scaling import Scaler
from stgnn.features.seasons import Cycles, Profile, Season
from stgnn.features.task import Task
from stgnn.features.windows import Windows
from stgnn.network.network import SensorNetwork

READINGS_AT_ONCE, LEAST_ROWS_AT_ONCE = 200_000, 16
MOST_THREADS = 8


@dataclass(frozen=True)
class Needs:
    """The inputs that a model asks for, beside the readings of its window."""

    carry: int
    """Steps for which a reading stands in for the missing ones after it."""
    lags: tuple[tuple[Season, int], ...] = ()
    """Seasons, and how many of their latest cycles to give."""
    profiles: tuple[Season, ...] = ()

    @classmethod
    def all_rhythms(cls, task: Task) -> "Needs":
        """The latest cycle and the profile of each season that is worth learning from."""
        # With only a few of the longer cycles, their lags are noise that a model memorises.
        seasons = task.rhythms[:1] + tuple(s for s in task.rhythms[1:] if s.settled)
        if len(seasons) > 1:
            # The longer season knows the long run, so the shorter one can follow what is new.
            short, long = seasons[:2]
            cycles = min(short.cycles, round(long.period / short.period))
            seasons = (short.changed(cycles=cycles), *seasons[1:])
        return cls(task.window, tuple((season, 1) for season in seasons), seasons)


@dataclass(frozen=True)
class Features:
    """A model's inputs. Each depends on a bounded history, and on nothing after its issue time."""

    task: Task
    needs: Needs
    scaler: Scaler
    attributes: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), dtype=np.float32))
    """(sensor, channels)."""

    @cached_property
    def key(self) -> Hashable:
        """For one task, features with the same key give the same windows."""
        return self.needs, hash(self.scaler.centre.tobytes()), hash(self.scaler.scale.tobytes())

    @cached_property
    def lookback(self) -> int:
        """Steps before a row that the row's inputs read."""
        task, needs = self.task, self.needs
        cycles = [*needs.lags, *((season, season.cycles) for season in needs.profiles)]
        lags = [season.lags(task.horizon, count)[-1] for season, count in cycles]
        clock_change = 0
        if lags and task.timezone and "M" not in task.step:
            clock_change = math.ceil(pd.Timedelta("2h") / pd.Timedelta(task.step))
        return max(needs.carry, max(lags, default=0) + clock_change)

    @property
    def history(self) -> int:
        """Steps, up to and including the issue time, that a forecast reads."""
        return self.task.window + self.lookback

    @property
    def seasonal_channels(self) -> int:
        """Lags and profiles of each target."""
        return sum(count for _, count in self.needs.lags) + 2 * len(self.needs.profiles)

    @property
    def reading_channels(self) -> int:
        return 2 * (len(self.task.targets) + len(self.task.past))

    @property
    def ahead_channels(self) -> int:
        task = self.task
        per_target = self.seasonal_channels + len(self.needs.profiles)
        return per_target * len(task.targets) + 2 * len(task.known) + bool(task.country)

    @property
    def calendar_channels(self) -> int:
        return calendar(pd.DatetimeIndex([]), self.task.rhythms).shape[1]

    @property
    def bytes_per_step(self) -> int:
        """Of `windows`, for each grid position that it holds."""
        channels = self.reading_channels + self.ahead_channels + 2 * len(self.task.targets)
        return 4 * channels * len(self.task.sensors)

    def windows(self, network: SensorNetwork, graph: ModelGraph, issues: ArrayLike) -> Windows:
        """The inputs for forecasts from some grid positions. It reads only the rows they need."""
        task, grid, issues = self.task, network.grid, np.asarray(issues)
        positions = around(issues, task.window - 1, task.horizon)
        sensors, targets = len(task.sensors), len(task.targets)
        series = [
            torch.empty(sensors, len(positions), channels)
            for channels in (self.reading_channels, self.ahead_channels, targets, targets)
        ]
        size = READINGS_AT_ONCE // (sensors * len(task.variables))
        size = max(size, LEAST_ROWS_AT_ONCE, self.needs.carry)

        def fill(first: int) -> None:
            rows = slice(first, first + size)
            for whole, parts in zip(series, self._series(network, positions[rows]), strict=True):
                if parts:
                    joined = np.concatenate(parts, axis=2, dtype=np.float32)
                    # All the channels of a reading move as one item.
                    item = np.dtype((np.void, joined[0, 0].nbytes))
                    whole.numpy().view(item)[:, rows] = joined.view(item).swapaxes(0, 1)

        with ThreadPoolExecutor(min(MOST_THREADS, torch.get_num_threads())) as threads:
            starts = range(0, len(positions), size)
            list((threads.map if len(starts) > 1 else map)(fill, starts))
        local = grid.wall_clock(grid.times(positions))
        clock = time_of_day(local), np.array(local.day_of_week, dtype=np.int64)
        series += map(torch.from_numpy, (*clock, calendar(local, task.rhythms)))
        graphs = graph.over(network, positions[positions <= issues.max()])
        return Windows(task, positions, graphs, *series)

    def _series(self, network: SensorNetwork, positions: np.ndarray) -> list[list[np.ndarray]]:
        """The parts of `readings`, `ahead`, `usual` and `actual`, as (time, sensor, channels)."""
        task, grid, carry = self.task, network.grid, self.needs.carry
        targets, unknown = len(task.targets), len(task.variables) - len(task.known)
        history = self._scaled(network, task.variables, around(positions, carry, 0))
        rows, carried = history.at(positions), history.latest(positions, carry)[..., :unknown]
        observed = ~np.isnan(rows)
        seasonal, usual = self._seasonal(network, positions)
        carried[..., :targets] = _or_else(carried[..., :targets], usual)
        ahead = seasonal
        if task.known:
            ahead += [np.nan_to_num(rows[..., unknown:]), observed[..., unknown:]]
        if task.country:
            holiday = holidays(grid.wall_clock(grid.times(positions)), task.country)
            ahead.append(np.broadcast_to(holiday[:, None, None], (*rows.shape[:2], 1)))
        readings = [np.nan_to_num(carried, copy=False), observed[..., :unknown]]
        return [readings, ahead, [usual], [rows[..., :targets]]]

    def _seasonal(
        self, network: SensorNetwork, positions: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Lags, profiles and the profiles' coverage, and the best guess that they give."""
        task, needs, grid = self.task, self.needs, network.grid
        usual = np.zeros((len(positions), len(task.sensors), len(task.targets)), dtype=np.float32)
        cycles = Cycles(grid, positions, task.horizon)
        lagged = [lag for season, count in needs.lags for lag in cycles.earlier(season, count)]
        pooled = [cycles.earlier(season, season.cycles) for season in needs.profiles]
        if not lagged and not pooled:
            return [], usual
        history = self._scaled(network, task.targets, np.vstack([*lagged, *pooled]))

        def day_off(at: np.ndarray) -> np.ndarray:
            local = grid.wall_clock(grid.times(at.ravel()))
            return (holidays(local, task.country) | (local.day_of_week >= 5)).reshape(at.shape)

        profiles, shares = [], []
        for season, earlier in zip(needs.profiles, pooled, strict=True):
            kinds = day_off(np.vstack([positions, earlier]))
            alike = (kinds[1:] == kinds[0]) | (season.name == "year")
            profile = Profile.of(history.at(earlier), alike)
            profiles += [_or_else(profile.mean, usual), usual := _or_else(profile.median, usual)]
            shares.append(profile.coverage)
        return [*(_or_else(history.at(lag), usual) for lag in lagged), *profiles, *shares], usual

    def _scaled(self, network: SensorNetwork, names: tuple[str, ...], at: np.ndarray) -> History:
        history = History(network, self.task.ids, names, at)
        history.values = self.scaler.apply(history.values)
        return history


def _or_else(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)
