"""Where the times of a grid lie, once its step is known.

Readings over an hour apart may keep to the local clock or to UTC. Only a clock change shows which.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from stgnn.network.grid import DAY, HOUR, TimeGrid

CLEARLY_NEARER = 0.6
"""Irregular readings lie about as far from either grid, and are not to decide by chance."""
NEARLY_ALL = 0.9


def find_grid(step: str, stamps: pd.Series, zone: str | None, *, coarsens: bool) -> TimeGrid:
    """Through the readings' own times if they keep to one or two places in the step, and else
    on the round times of the local clock. `stamps` counts the readings at each time."""
    grid = TimeGrid(stamps.index[0], step, zone)
    if not _has_two_clocks(grid):
        return _round_grid(grid) if coarsens else _through(stamps, _round_grid(grid))
    if grid.is_calendar:
        return _round_grid(grid) if coarsens else _calendar_grid(grid, stamps)
    # Between clock changes, the two kinds of grid are one.
    offsets = pd.Series(grid.utc_offsets(stamps.index), stamps.index)
    stamps = stamps[offsets == stamps.groupby(offsets).sum().idxmax()]
    grid = replace(grid, origin=stamps.index[0], clock_phase=pd.Timedelta(0)).starting_at(1)
    if coarsens:
        return grid
    fixed = _through(stamps, grid.on_other_clock())
    local = fixed.on_other_clock()
    # A guess, for `proven_clock` to check.
    is_round_in_utc = fixed.origin == fixed.origin.floor(fixed.duration)
    return fixed if is_round_in_utc and local.clock_phase else local


def may_keep_other_clock(grid: TimeGrid, stamps: pd.Series) -> bool:
    """Whether the clock of a grid from `find_grid` is a guess, for `proven_clock` to check."""
    if not _has_two_clocks(grid):
        return False
    clocks = (grid, grid.on_other_clock())
    return not grid.is_calendar or all(_share_on(one, stamps) >= NEARLY_ALL for one in clocks)


def proven_clock(grid: TimeGrid, stamps: pd.Series) -> TimeGrid | None:
    """The grid on the clock that the readings keep to, or None if either clock fits them."""
    times, other = pd.DatetimeIndex(stamps.index), grid.on_other_clock()
    own, others = (_distances(one, times) for one in (grid, other))
    weights = stamps.to_numpy() * (grid.utc_offsets(times) != grid.utc_offsets([grid.origin])[0])
    if not weights[own != others].any():
        return None
    return other if others @ weights < CLEARLY_NEARER * (own @ weights) else grid


def _has_two_clocks(grid: TimeGrid) -> bool:
    """Whether a grid of this step on the local clock would differ from one in UTC."""
    divides_day = grid.duration > HOUR and not DAY % grid.duration
    if not grid.timezone or not (divides_day or grid.is_calendar):
        return False
    two_years = grid.origin + pd.to_timedelta(np.arange(-12, 13) * 30, "D")
    return grid.utc_offsets(two_years).nunique() > 1


def _calendar_grid(grid: TimeGrid, stamps: pd.Series) -> TimeGrid:
    """On the local calendar, unless the readings keep better to that of UTC."""
    local = _through(stamps, _round_grid(grid))
    fixed = _through(stamps, _round_grid(replace(grid, timezone=None)))
    fixed = replace(fixed, timezone=grid.timezone, in_utc=True)
    share = _share_on(fixed, stamps)
    return fixed if share >= NEARLY_ALL and share > _share_on(local, stamps) else local


def _share_on(grid: TimeGrid, stamps: pd.Series) -> float:
    return stamps[grid.times(grid.floor(stamps.index)) == stamps.index].sum() / stamps.sum()


def _through(stamps: pd.Series, grid: TimeGrid) -> TimeGrid:
    """The grid moved on to the readings' usual place in its steps, if they have one."""
    times, zone = pd.DatetimeIndex(stamps.index), grid.timezone
    local = grid.wall_clock(times)
    if grid.months and local.is_month_end.all():
        return TimeGrid(times[0], f"{grid.months}ME", zone)
    below = grid.times(grid.floor(times))
    phase = times - below if grid.duration < DAY else local - grid.wall_clock(below)
    if grid.months:
        months = (local.month - grid.wall_clock(below).month) % 12
        phase = months * 31 * DAY + (local - local.to_period("M").to_timestamp())
    common = stamps.groupby(phase.to_numpy()).sum().nlargest(2)
    common = common[common >= 0.1 * stamps.sum()]
    if common.sum() < NEARLY_ALL * stamps.sum():
        return grid
    firsts = [times[(phase == place).argmax()] for place in sorted(common.index)]
    grids = [TimeGrid(first, grid.step, zone) for first in firsts]
    grids = [one for one in grids if not one.months or one.wall_clock([one.origin])[0].day <= 28]
    return min([grid, *grids], key=lambda one: _delay(one, times, stamps))


def _round_grid(grid: TimeGrid) -> TimeGrid:
    """From local midnight: of a Monday for weeks, and of the first of January for months."""
    day = grid.wall_clock([grid.origin])[0].normalize()
    if grid.months:
        day = day.replace(month=1, day=1) - DAY * int(grid.step.endswith("ME"))
    elif not grid.duration % (7 * DAY):
        day -= day.weekday() * DAY
    if grid.timezone is None:
        return replace(grid, origin=day)
    midnight = day.tz_localize(grid.timezone, ambiguous=True, nonexistent="shift_forward")
    phase = pd.Timedelta(0) if midnight.hour and grid.follows_clock else None
    return replace(grid, origin=midnight.tz_convert(None), clock_phase=phase)


def _delay(grid: TimeGrid, times: pd.DatetimeIndex, stamps: pd.Series) -> float:
    late = grid.times(grid.ceil(times)) - times
    return float(late.total_seconds().to_numpy() @ stamps.to_numpy())


def _distances(grid: TimeGrid, times: pd.DatetimeIndex) -> np.ndarray:
    """Seconds from each time to the nearest on the grid."""
    below = grid.floor(times)
    nearest = np.minimum(times - grid.times(below), grid.times(below + 1) - times)
    return nearest.total_seconds().to_numpy()
