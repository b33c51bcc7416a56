import numpy as np
import pandas as pd
import pytest

from stgnn.features.graph import ModelGraph
from stgnn.features.pipeline import Features, Needs
from stgnn.features.scaling import Moments, Scaler
from stgnn.features.seasons import Season, seasons_in
from stgnn.features.split import Split
from stgnn.features.task import Task
from tests.synthetic import chain, daily_pattern, ids, network_of

DAY = Season(name="day", period=24, cycles=7, repeats=True)
LAG_AND_PROFILE = Needs(2, ((DAY, 1),), (DAY,))


def batch_at(values, issue, needs=LAG_AND_PROFILE, horizon=2, timezone=None):
    """One window of one unscaled sensor."""
    network = network_of(np.asarray(values, float)[:, None], chain(1), timezone=timezone)
    task = Task(
        sensors=ids(1), targets=["value"], step="1h", timezone=timezone, window=5, horizon=horizon
    )
    features = Features(task, needs, Scaler(np.zeros((1, 1)), np.ones((1, 1))))
    windows = features.windows(network, ModelGraph.fit(network, 9), range(issue, issue + 1))
    return windows.batch(np.array([issue]))


def test_a_gap_takes_the_reading_before_it_for_a_while_and_is_marked():
    readings = batch_at([7, np.nan, np.nan, np.nan, 9, 1], 4, Needs(2)).readings[0, 0]
    assert readings.T.tolist() == [[7, 7, 7, 0, 9], [1, 0, 0, 0, 1]]


def test_a_daily_lag_steps_back_further_when_the_horizon_is_over_a_day():
    assert batch_at(np.arange(300), 200, horizon=24).ahead[0, 0, -1, 0] == 200
    assert batch_at(np.arange(300), 200, horizon=25).ahead[0, 0, -1, 0] == 225 - 48


def test_a_profile_averages_earlier_days_of_the_same_kind():
    day = np.arange(24 * 12) // 24  # Day 0 is a Friday.
    profile = batch_at(day, 24 * 10 + 5).ahead[0, 0, 0, 1]
    assert profile.item() == pytest.approx(np.mean([3, 4, 5, 6, 7]), abs=0.02)


def test_lags_follow_the_local_clock_but_never_pass_the_issue_time():
    times = pd.date_range("2024-03-01", periods=800, freq="1h", tz="UTC").tz_convert(
        "Europe/Berlin"
    )
    issue = times.get_loc("2024-03-31 09:00+02:00")
    assert batch_at(times.hour, issue, timezone="Europe/Berlin").ahead[0, 0, :, 0].tolist() == [
        10,
        11,
    ]
    ahead = batch_at(np.arange(800), issue - 24, horizon=24, timezone="Europe/Berlin").ahead
    assert ahead[..., 0].max() == issue - 24


def test_only_seasons_that_the_readings_follow_count_as_repeating():
    walk = np.random.default_rng(0).normal(size=(24 * 24, 5)).cumsum(axis=0)
    grid = network_of(walk).grid
    assert [s.repeats for s in seasons_in(walk[..., None], grid, 3)] == [False, False]
    assert [s.repeats for s in seasons_in(daily_pattern()[..., None], grid, 3)] == [True, True]
    assert [s.name for s in seasons_in(daily_pattern(24 * 13)[..., None], grid, 3)] == ["day"]


def test_constant_and_empty_sensors_get_a_usable_scale():
    readings = np.column_stack([np.arange(9.0), np.full(9, 0.1), np.full(9, np.nan)])[..., None]
    scaler = Moments.of(readings).scaler(per_sensor=True)
    assert (scaler.scale > 0.01).all()
    assert scaler.restore(scaler.apply(readings)) == pytest.approx(readings, nan_ok=True, abs=1e-6)


def test_one_glitch_does_not_set_a_sensors_scale():
    readings = daily_pattern()[..., None]
    clean = Moments.of(readings).scaler(per_sensor=True).scale
    readings[50, 1] = 99_999
    assert Moments.of(readings).scaler(per_sensor=True).scale == pytest.approx(clean, rel=0.01)


def test_the_default_validation_period_reaches_back_past_an_outage():
    values = daily_pattern(400)
    values[200:300] = np.nan
    assert Split.choose(network_of(values), 3, None, "2024-03-13 12:00") == Split(175, 300, 400)
