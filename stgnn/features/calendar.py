"""Local time as model inputs."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.seasons import Season
from stgnn.network.grid import DAY

DAY_HARMONICS = 8
YEAR_HARMONICS = 2


def time_of_day(local: pd.DatetimeIndex) -> np.ndarray:
    """The fraction of the day that has passed."""
    return np.asarray((local - local.normalize()) / DAY, dtype=np.float32)


def calendar(local: pd.DatetimeIndex, seasons: tuple[Season, ...]) -> np.ndarray:
    """(time, channels): the place of each time in the seasons that training could learn."""
    names = {season.name for season in seasons}
    weekday = np.asarray(local.day_of_week)[:, None]
    channels = [_waves(time_of_day(local), DAY_HARMONICS if "day" in names else 1)]
    if "day" in names:
        channels.append(weekday >= 5)
    if "week" in names:
        channels.append(weekday == np.arange(7))
    if "year" in names:
        channels.append(_waves(np.asarray(local.day_of_year) / 365.25, YEAR_HARMONICS))
    return np.concatenate(channels, axis=1, dtype=np.float32)


def holidays(local: pd.DatetimeIndex, country: str | None) -> np.ndarray:
    """Whether each time is on a public holiday."""
    if country is None:
        return np.zeros(len(local), dtype=bool)
    day, days = pd.factorize(local.normalize())
    return np.array([date in holiday_calendar(country) for date in days.date], dtype=bool)[day]


@cache
def holiday_calendar(country: str) -> Any:
    from holidays import country_holidays

    code, _, region = country.upper().partition("-")
    try:
        return country_holidays(code, subdiv=region or None)
    except NotImplementedError:
        raise StgnnError(
            f'No holidays are known for "{country}". Give --country an ISO 3166 code, such as NZ, '
            "or DE-BY for a region."
        ) from None


def _waves(phase: np.ndarray, harmonics: int) -> np.ndarray:
    angle = 2 * np.pi * phase[:, None] * np.arange(1, harmonics + 1)
    return np.concatenate([np.sin(angle), np.cos(angle)], axis=1)
