"""The one path from a network to model inputs, for training, backtests and forecasts alike."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from stgnn.features.calendar import calendar, holidays, time_of_day
from stgnn.features.graph import ModelGraph
from stgnn.features.scaling import Scaler
from stgnn.features.seasons import Lookback, Season
from stgnn.features.task import Task, aligned
from stgnn.features.windows import Windows
from stgnn.network.network import SensorNetwork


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

    def windows(self, network: SensorNetwork, graph: ModelGraph, issues: range) -> Windows:
        """The inputs for forecasts issued at a run of grid positions."""
        task = self.task
        start, stop = issues.start + 1 - task.window, issues.stop + task.horizon
        count, targets, known = stop - start, len(task.targets), len(task.known)
        first = start - self.lookback
        values = self.scaler.apply(aligned(network, task.sensors, task.variables, first, stop))
        rows = values[-count:]
        observed = ~np.isnan(rows)

        times = network.grid.times(np.arange(first, stop))
        local = network.grid.wall_clock(times)
        holiday = holidays(local, task.country)
        offset = np.asarray((local - times) / network.grid.duration)
        day_off = holiday | (local.day_of_week >= 5)
        past = Lookback(values[..., :targets], offset, day_off, count, task.horizon)
        seasonal, shares, usual = self._seasonal(past)
        unknown = len(task.variables) - known
        carried = carry_forward(values[-count - self.needs.carry :, :, :unknown], self.needs.carry)
        carried = carried[-count:]
        carried[..., :targets] = _or_else(carried[..., :targets], usual)
        ahead = [*seasonal, *shares, np.nan_to_num(rows[..., unknown:]), observed[..., unknown:]]
        if task.country:
            ahead.append(np.broadcast_to(holiday[-count:, None, None], (*rows.shape[:2], 1)))

        return Windows(
            task=task,
            start=start,
            readings=_by_sensor([np.nan_to_num(carried), observed[..., :unknown]]),
            ahead=_by_sensor(ahead),
            usual=_by_sensor([usual]),
            actual=_by_sensor([rows[..., :targets]]),
            time_of_day=time_of_day(local[-count:]),
            weekday=np.array(local.day_of_week[-count:], dtype=np.int64),
            calendar=calendar(local[-count:], task.rhythms),
            graphs=graph.over(network, start, issues.stop),
        )

    def _seasonal(self, past: Lookback) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        """Lags and then profiles, the profiles' coverage, and the best guess that they give."""
        usual = np.zeros((len(past.rows), *past.values.shape[1:]), dtype=np.float32)
        profiles, shares = [], []
        for season in self.needs.profiles:
            profile = past.profile(season)
            profiles += [_or_else(profile.mean, usual), usual := _or_else(profile.median, usual)]
            shares.append(profile.coverage)
        lags = [lag for season, count in self.needs.lags for lag in past.lagged(season, count)]
        return [*(_or_else(lag, usual) for lag in lags), *profiles], shares, usual


def carry_forward(values: np.ndarray, limit: int) -> np.ndarray:
    """Fill each gap along the first axis with the reading before it, for up to `limit` steps."""
    filled = pd.DataFrame(values.reshape(len(values), -1)).ffill(limit=limit)
    return filled.to_numpy(copy=True).reshape(values.shape)


def _or_else(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)


def _by_sensor(channels: list[np.ndarray]) -> np.ndarray:
    """Join (time, sensor, channel) arrays as (sensor, time, channel), so a window is one run."""
    steps, sensors, _ = channels[0].shape
    joined = np.empty((sensors, steps, sum(part.shape[2] for part in channels)), dtype=np.float32)
    return np.concatenate([part.swapaxes(0, 1) for part in channels], axis=2, out=joined)
