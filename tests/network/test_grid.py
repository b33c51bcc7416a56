import numpy as np
import pandas as pd
import pytest

from stgnn.errors import StgnnError
from stgnn.network.grid import TimeGrid

BERLIN = TimeGrid(pd.Timestamp("2024-03-29 23:00"), "1D", "Europe/Berlin")


def test_days_stay_at_local_midnight_over_a_clock_change():
    assert [BERLIN.label(1), BERLIN.label(2)] == [
        "2024-03-31 00:00:00+01:00",
        "2024-04-01 00:00:00+02:00",
    ]


def test_month_ends_stay_month_ends():
    grid = TimeGrid(pd.Timestamp("2024-02-29"), "1ME")
    assert grid.times([-1, 1, 2]).strftime("%m-%d").tolist() == ["01-31", "03-31", "04-30"]


@pytest.mark.parametrize("step", ["5min", "1D", "7D", "1MS", "3MS"])
def test_floor_and_ceil_invert_times(step):
    grid, positions = (
        TimeGrid(pd.Timestamp("2023-12-31 23:00"), step, "Europe/Berlin"),
        np.arange(-99, 99),
    )
    times, second = grid.times(positions), pd.Timedelta("1s")
    assert (grid.floor(times) == positions).all()
    assert (grid.floor(times - second) == positions - 1).all()
    assert (grid.ceil(times + second) == positions + 1).all()


def test_a_time_without_an_offset_is_in_the_zone():
    assert BERLIN.parse("2024-07-01 12:00") == BERLIN.parse("2024-07-01T10:00Z")


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("01/02/2024", "is not a time"),
        ("", "is not a time"),
        ("2024-10-27 02:30", "skip or repeat"),
    ],
)
def test_an_unclear_time_is_refused(time, cause):
    with pytest.raises(StgnnError, match=cause):
        BERLIN.parse(time)
