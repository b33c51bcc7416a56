from dataclasses import replace

import numpy as np
import pytest

from stgnn.features.calendar import holidays
from tests.synthetic import chain, daily_pattern, fit, network_of

STEPS = 24 * 400
MUNICH = {"latitude": ("sensor", [48.1] * 3), "longitude": ("sensor", [11.6] * 3)}


def quiet_on_holidays(country, place=None, timezone=None, since=0):
    values = daily_pattern(STEPS, sensors=3)
    grid = network_of(values, timezone=timezone).grid
    holiday = holidays(grid.wall_clock(grid.times(np.arange(STEPS))), country)
    values[holiday & (np.arange(STEPS) >= since)] *= 0.5
    network = network_of(values, chain(3), timezone=timezone)
    return replace(network, dataset=network.dataset.assign_coords(place or {}))


def country_of(network, **options):
    return fit(network, "stid", steps=1, **options).inspect()["country"]


@pytest.mark.parametrize("country", ["DE-BY", "AT", "CH-ZH"])
def test_the_readings_tell_neighbouring_calendars_apart(country):
    found = country_of(quiet_on_holidays(country, MUNICH))
    assert found is not None
    assert found[:2] == country[:2]


def test_a_time_zone_is_place_enough():
    assert country_of(quiet_on_holidays("JP", timezone="Asia/Tokyo")) == "JP"


def test_no_holidays_are_used_without_evidence_before_validation_or_when_refused():
    assert country_of(quiet_on_holidays(None, MUNICH)) is None
    late = quiet_on_holidays("AT", MUNICH, since=24 * 60)
    assert country_of(late, validation_from="2024-04-29") is None
    assert country_of(quiet_on_holidays("AT", MUNICH), country="none") is None
