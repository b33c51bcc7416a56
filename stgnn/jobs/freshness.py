"""How old a network's newest reading is, by the clock."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import pandas as pd

from stgnn.errors import StgnnError
from stgnn.forecasting.recent import FRESH_STEPS, FRESH_TIME
from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork

Duration = str | timedelta
UNITS = {"days": "1D", "hours": "1h", "minutes": "1min", "seconds": "1s"}


@dataclass(frozen=True)
class Freshness:
    newest: str
    age: pd.Timedelta
    limit: pd.Timedelta

    @classmethod
    def of(cls, network: SensorNetwork, max_age: Duration | None = None) -> Self:
        """Times without a zone are taken to be on this machine's clock."""
        grid, newest = network.grid, network.last_reading
        now = pd.Timestamp.now("UTC").tz_convert(None) if grid.timezone else pd.Timestamp.now()
        limit = fresh_time(grid) if max_age is None else _duration(max_age)
        return cls(grid.label(newest), now - grid.time(newest), limit)

    @property
    def stale(self) -> bool:
        return self.age > self.limit

    def __str__(self) -> str:
        counts = {unit: self.age // pd.Timedelta(length) for unit, length in UNITS.items()}
        unit = next((unit for unit, count in counts.items() if count > 1), "seconds")
        state = "stale" if self.stale else "fresh"
        return (
            f"The newest reading is {state}: it is from {self.newest}, {counts[unit]:,} {unit} ago."
        )


def fresh_time(grid: TimeGrid) -> pd.Timedelta:
    """How long a reading counts as fresh."""
    return max(FRESH_TIME, FRESH_STEPS * grid.duration)


def _duration(given: Duration) -> pd.Timedelta:
    try:
        duration = pd.Timedelta(given)
    except ValueError:
        duration = pd.NaT
    # A bare number would be read as nanoseconds.
    if not duration >= pd.Timedelta("1s"):
        raise StgnnError(f'--max-age takes a duration such as 30min, 6h or 2D, not "{given}".')
    return duration
