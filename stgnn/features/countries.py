"""Whose public holidays a network follows, judged by its place and its readings."""

import re
from importlib.resources import files

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.features.calendar import holiday_calendar, holidays
from stgnn.network.grid import DAY
from stgnn.network.network import SensorNetwork

NEAREST_COUNTRIES = 8
LEAST_EVIDENCE = 3.0
"""In standard errors. It takes four holidays on weekdays, and all of them unusual."""
LEAST_WEEKDAYS = 30
ZONE = re.compile(r"^([A-Z]{2})\t([+-]\d\d)(\d\d)\d*([+-]\d\d\d)(\d\d)\d*\t(\S+)", re.MULTILINE)


def likely_country(network: SensorNetwork, readings: np.ndarray, start: int) -> str | None:
    """The nearby country or region whose holidays are clearly unusual days, if there is one.

    `readings` are (time, sensor, variable), from position `start`.
    """
    if network.grid.duration > DAY or not (countries := _nearby(network)):
        return None
    unusual = _unusual_weekdays(network, readings, start)
    if len(unusual) < LEAST_WEEKDAYS:
        return None

    def evidence(code: str) -> float:
        try:
            ranks = unusual[holidays(unusual.index, code)]
        except StgnnError:
            return 0
        return float((ranks - 0.5).sum() * np.sqrt(12 / max(1, len(ranks))))

    # A region may keep many more holidays than its whole country does.
    likely = [country for country in countries if evidence(country) >= LEAST_EVIDENCE / 2]
    regions = [f"{it}-{region}" for it in likely for region in holiday_calendar(it).subdivisions]
    best = max(countries + regions, key=evidence)
    return best if evidence(best) >= LEAST_EVIDENCE else None


def _nearby(network: SensorNetwork) -> list[str]:
    """The country of the network's time zone, and those whose zones' cities are the nearest."""
    zones = ZONE.findall(files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8"))
    countries = [zone[0] for zone in zones if zone[-1] == network.grid.timezone]
    place = network.sensors.reindex(columns=["latitude", "longitude"]).astype(float).dropna()
    if len(place):
        from sklearn.metrics.pairwise import haversine_distances

        cities = [[_degrees(*zone[1:3]), _degrees(*zone[3:5])] for zone in zones]
        distance = haversine_distances(np.radians(cities), np.radians([place.median()]))
        countries += [zones[at][0] for at in distance.ravel().argsort()]
    return list(dict.fromkeys(countries))[:NEAREST_COUNTRIES]


def _degrees(degrees: str, minutes: str) -> float:
    return float(degrees) + float(degrees[0] + minutes) / 60


def _unusual_weekdays(network: SensorNetwork, readings: np.ndarray, start: int) -> pd.Series:
    """Each date's rank, from 0 to 1, by how unlike both the week before and after it was."""
    grid, table = network.grid, pd.DataFrame(readings.reshape(len(readings), -1))
    week = round(7 * DAY / grid.duration)
    change = np.fmin(table.diff(week).abs(), table.diff(-week).abs())
    dates = grid.wall_clock(grid.times(start + np.arange(len(table)))).normalize()
    by_date = (change / change.mean()).mean(axis=1).groupby(dates).mean().dropna()
    weekdays = by_date[by_date.index.day_of_week < 5]
    return (weekdays.rank() - 0.5) / len(weekdays)
