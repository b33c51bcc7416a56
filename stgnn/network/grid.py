"""The regular time grid that readings sit on."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stgnn.errors import StgnnError

Time = str | datetime | np.datetime64
HOUR = pd.Timedelta(hours=1)
DAY = pd.Timedelta(days=1)
MEAN_MONTH = pd.Timedelta(days=365.2425 / 12)


@dataclass(frozen=True)
class TimeGrid:
    """Times one step apart, without end in either direction. Position 0 is `origin`.

    Times are naive: UTC where the grid has a zone, and as the user wrote them where it has none.
    `step` is a duration ("5min", "1h"), or days ("1D", "7D") or months ("1MS", "1ME" for month
    ends), which follow the local calendar over clock changes unless they are `in_utc`. A shorter
    step is fixed in UTC, unless the grid has a `clock_phase`.
    """

    origin: pd.Timestamp
    step: str
    timezone: str | None = None
    clock_phase: timedelta | None = None
    """How long after local midnight a day's first time is. Days and months have one only if
    their origin is a time that the clocks skipped, and so cannot show it."""
    in_utc: bool = False
    """Whether days and months are those of UTC."""

    @property
    def follows_clock(self) -> bool:
        """Whether the local times of day stay the same over a clock change."""
        return self.clock_phase is not None or (self.is_calendar and not self.in_utc)

    @property
    def is_calendar(self) -> bool:
        """Whether a step is whole days or months."""
        return bool(self.months) or not self.duration % DAY

    @cached_property
    def months(self) -> int:
        """Months in a step, or 0 for a shorter step."""
        match = re.fullmatch(r"(\d+)M[SE]", self.step)
        return int(match[1]) if match else 0

    @cached_property
    def duration(self) -> pd.Timedelta:
        """The usual length of a step."""
        return self.months * MEAN_MONTH if self.months else pd.Timedelta(self.step)

    def starting_at(self, position: int) -> "TimeGrid":
        """The same times, counted from this position."""
        grid = replace(self, origin=self.time(position))
        old, new = (local := self.wall_clock([self.origin, grid.origin])) - local.normalize()
        was_skipped = self.follows_clock and self.clock_phase is None and new != old
        return replace(grid, clock_phase=old) if was_skipped else grid

    def on_other_clock(self) -> "TimeGrid":
        """Through the same origin: on the local clock if this grid is in UTC, and the reverse."""
        if self.is_calendar:
            return replace(self, clock_phase=None, in_utc=not self.in_utc)
        if self.clock_phase is not None:
            return replace(self, clock_phase=None)
        local = self.wall_clock([self.origin])[0]
        return replace(self, clock_phase=local - local.floor(self.duration))

    def times(self, positions: ArrayLike) -> pd.DatetimeIndex:
        """The time at each position."""
        steps = np.atleast_1d(np.asarray(positions, dtype=np.int64))
        if self.in_utc:
            return TimeGrid(self.origin, self.step).times(steps)
        if not self.follows_clock:
            return _index(self.origin.to_datetime64() + steps * self.duration.to_timedelta64())
        first = self.wall_clock([self.origin])[0]
        if self.clock_phase is not None:
            # The origin may be a time that a clock change moved.
            first = (first - self.clock_phase).floor(min(self.duration, DAY)) + self.clock_phase
        if not self.months:
            return self._from_wall_clock(_index(first + steps * self.duration.to_timedelta64()))
        one_month, one_day = np.timedelta64(1, "M"), np.timedelta64(1, "D")
        month = first.to_datetime64().astype("datetime64[M]") + steps * self.months * one_month
        day = (month + one_month).astype("datetime64[D]") - one_day
        if self.step.endswith("MS"):
            day = np.minimum(day, month.astype("datetime64[D]") + (first.day - 1) * one_day)
        return self._from_wall_clock(_index(day) + (first - first.normalize()))

    def time(self, position: int) -> pd.Timestamp:
        return self.times(position)[0]

    @property
    def epoch(self) -> int:
        """The position of 1970. Counts from it fall at the same times wherever the data begins."""
        return int(self.floor([pd.Timestamp(0)])[0])

    def floor(self, times: ArrayLike) -> np.ndarray:
        """The position of the last grid time at or before each time."""
        stamps = _index(times)
        guess = np.asarray((stamps - self.origin) // self.duration, dtype=np.int64)
        # Calendar steps vary in length, so the guess can be one off.
        return guess - (self.times(guess) > stamps) + (self.times(guess + 1) <= stamps)

    def ceil(self, times: ArrayLike) -> np.ndarray:
        """The position of the first grid time at or after each time."""
        below = self.floor(times)
        return below + (self.times(below) < _index(times))

    def shown(self, times: ArrayLike) -> pd.DatetimeIndex:
        """Times as users see them: in the grid's zone, if it has one."""
        stamps = _index(times)
        return stamps.tz_localize("UTC").tz_convert(self.timezone) if self.timezone else stamps

    def wall_clock(self, times: ArrayLike) -> pd.DatetimeIndex:
        """What a local clock reads at each time."""
        return self.shown(times).tz_localize(None)

    def utc_offsets(self, times: ArrayLike) -> pd.TimedeltaIndex:
        return self.wall_clock(times) - _index(times)

    def label(self, position: int) -> str:
        """A position's time in ISO 8601, as `parse` reads it."""
        return self.shown(self.times(position))[0].isoformat(sep=" ")

    def parse(self, time: Time) -> pd.Timestamp:
        """A time that a user gave. Without an offset it is in the grid's zone."""
        try:
            stamp = (
                pd.to_datetime(time.strip(), format="ISO8601")
                if isinstance(time, str)
                else pd.Timestamp(time)
            )
        except ValueError:
            stamp = pd.NaT
        if stamp is pd.NaT:
            raise StgnnError(f'"{time}" is not a time. Write it like 2024-03-05 08:00.')
        if self.timezone is None:
            if stamp.tzinfo is not None:
                raise StgnnError(
                    f'"{time}" has an offset, but the network has no time zone. '
                    "Leave the offset out, or ingest with --timezone."
                )
            return stamp
        if stamp.tzinfo is None:
            stamp = stamp.tz_localize(self.timezone, ambiguous="NaT", nonexistent="NaT")
        if stamp is pd.NaT:
            raise StgnnError(
                f'The clocks in {self.timezone} skip or repeat "{time}". Add its UTC offset.'
            )
        return stamp.tz_convert(None)

    def _from_wall_clock(self, local: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if self.timezone is None:
            return _index(local)
        earlier = np.ones(len(local), dtype=bool)
        zoned = local.tz_localize(self.timezone, ambiguous=earlier, nonexistent="shift_forward")
        times = _index(zoned.tz_convert(None))
        if self.duration >= DAY:
            return times
        # A skipped 02:30 is at 03:30, where `--skipped-times shift` puts its reading.
        skipped = zoned.tz_localize(None) != local
        return times.where(~skipped, local - self.utc_offsets(times - HOUR))


def _index(times: ArrayLike) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times).as_unit("us")
