from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.imputation import coverage, table
from stgnn.imputation.gaps import Gaps
from tests.synthetic import chain, daily_pattern, edge_list, network_of, values_of

DAY, WEEK = 24, 7 * 24


def weather(steps=30 * DAY, sensors=6, noise=0.1):
    """A random walk that all sensors share, each with its own gain and noise."""
    random = np.random.default_rng(0)
    shared = random.normal(size=(steps, 1)).cumsum(axis=0)
    return shared * np.linspace(1, 3, sensors) + random.normal(0, noise, (steps, sensors))


def without(values, *cells):
    values = values.copy()
    for where in cells:
        values[where] = np.nan
    return values


def grid_of(result, name="value"):
    return result.table.pivot(index="time", columns="sensor_id", values=name).to_numpy()


def filled(values, *arguments, **options):
    return grid_of(stgnn.impute(network_of(values, *arguments, **options)))


def share_of_linear_error(truth, values, *arguments, **options):
    linear = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
    estimates = filled(values, *arguments, **options)
    return np.abs(estimates - truth).sum() / np.abs(linear - truth).sum()


def with_sensors(network, **columns):
    coordinates = {name: ("sensor", pd.to_datetime(it)) for name, it in columns.items()}
    return replace(network, dataset=network.dataset.assign_coords(coordinates))


def test_a_line_across_gaps_is_that_of_pandas():
    values = without(weather(50), np.random.default_rng(0).random((50, 6)) < 0.6)
    expected = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy().T
    gaps = Gaps(np.isnan(values.T))
    np.testing.assert_allclose(gaps.across(values.T), expected[gaps.missing], atol=1e-5)


def test_readings_are_untouched_and_every_estimate_is_marked():
    values = daily_pattern()
    result = stgnn.impute(network := network_of(values))
    missing = np.isnan(values)
    assert list(result.table) == ["sensor_id", "time", "value", "value_imputed"]
    assert (grid_of(result, "value_imputed") == missing).all()
    assert (grid_of(result)[~missing] == values[~missing]).all()
    assert np.isfinite(grid_of(result)).all()
    assert result.counts.iloc[0].tolist() == ["value", (~missing).sum(), missing.sum(), 0]
    np.testing.assert_array_equal(values_of(network), values)


def test_neighbours_fill_a_long_gap():
    truth = weather()
    values = without(truth, np.s_[100:148, 0], np.s_[120:170, 1], np.s_[400:424, 5])
    assert share_of_linear_error(truth, values, chain(6)) < 0.3


def test_a_link_finds_a_neighbour_that_moves_the_other_way():
    truth = np.c_[weather(sensors=1), -weather(sensors=1)]
    values = without(truth, np.s_[100:148, 0], np.s_[400:448, 0])
    assert share_of_linear_error(truth, values, chain(2)) < 0.3
    later = edge_list([(0, 1)], valid_from=pd.Timestamp("2024-03-20"))
    assert share_of_linear_error(truth, values, later) < 0.3


def test_a_lone_sensor_is_filled_by_the_rhythm_of_its_local_week():
    times = pd.date_range("2024-03-01", periods=10 * WEEK, freq="h", tz="UTC")
    local = times.tz_convert("Europe/Berlin")
    truth = 5.0 + 100 * np.array((local.hour == 8) & (local.day_of_week < 5))[:, None]
    values = without(truth, np.s_[2 * WEEK : 2 * WEEK + 4 * DAY], np.s_[7 * WEEK : 7 * WEEK + 96])
    assert share_of_linear_error(truth, values, timezone="Europe/Berlin") < 0.4


@pytest.mark.parametrize("width", [1, 6], ids=["one sensor", "whole network"])
def test_short_gaps_in_unrelated_random_walks_are_as_good_as_linear(width):
    truth = np.random.default_rng(0).normal(size=(2000, 6)).cumsum(axis=0)
    assert share_of_linear_error(truth, without(truth, np.s_[5:-5:9, :width])) < 1.1


def test_an_outage_of_the_whole_network_is_filled_by_the_rhythm():
    truth = daily_pattern(missing=0)
    assert share_of_linear_error(truth, without(truth, np.s_[200:224])) < 0.4


def test_times_of_the_week_that_are_never_measured_stay_blank(caplog):
    weekend = pd.date_range("2024-03-01", periods=4 * WEEK, freq="h").day_of_week >= 5
    result = filled(without(daily_pattern(4 * WEEK), weekend))
    assert (np.isnan(result) == weekend[:, None]).all()
    assert "times of the week when it is seldom read" in caplog.text


def test_stray_readings_at_night_do_not_get_the_nights_filled_with_daylight():
    hour = np.arange(10 * WEEK) % DAY
    night = (hour < 6) | (hour > 18)
    values = without(np.where(night, 0.0, 1000.0)[:, None].repeat(3, axis=1), night)
    values[:WEEK, 0] = np.nan_to_num(values[:WEEK, 0])
    result = filled(without(values, np.s_[WEEK + 12, 1]))
    np.testing.assert_allclose(result, values, atol=100)


def test_a_long_silence_at_either_end_is_no_gap_and_a_short_one_is():
    absent = np.s_[:100, 0], np.s_[600:, 1], np.s_[-10:]
    result = filled(without(weather(), *absent, np.s_[:5, 2], np.s_[-15:, 3]))
    assert (np.isnan(result) == np.isnan(without(weather(), *absent))).all()


def test_the_sensor_table_says_when_a_sensor_was_in_service():
    values = without(weather(sensors=3), np.s_[:100, 0], np.s_[600:, 1:])
    network = with_sensors(
        network_of(values),
        installed=["2024-03-03", None, None],
        retired=[None, "2024-03-27", None],
    )
    expected = without(weather(sensors=3), np.s_[: 2 * DAY, 0], np.s_[26 * DAY :, 1])
    assert (np.isnan(grid_of(stgnn.impute(network))) == np.isnan(expected)).all()


def test_a_sensor_without_readings_stays_blank_and_a_constant_one_constant(caplog):
    values = weather()
    values[:, 0], values[:, 1] = np.nan, 0.1
    result = filled(without(values, np.s_[100:130, 1:3]), chain(6))
    assert np.isnan(result[:, 0]).all()
    assert (result[:, 1] == 0.1).all()
    assert np.isfinite(result[:, 1:]).all()
    assert 'left blank: "s000"' in caplog.text


def test_a_count_is_never_filled_below_zero():
    values = (weather() - np.median(weather(), axis=0)).clip(0)
    result = filled(without(values, np.random.default_rng(0).random(values.shape) < 0.2))
    assert result.min() == 0


def test_a_large_offset_costs_no_precision():
    truth = weather() + 1e9
    assert share_of_linear_error(truth, without(truth, np.s_[100:148, 0])) < 0.3


@pytest.mark.parametrize("step", ["10s", "1h", "1D", "1MS"])
def test_a_tiny_network_is_interpolated(step):
    assert filled(np.array([[1], [np.nan], [3]]), step=step).ravel().tolist() == [1, 2, 3]


def test_every_measured_variable_is_filled_and_a_known_one_is_not():
    gappy = without(weather(), np.s_[50:60])
    others = {"flow": ("target", gappy), "wind": ("past", gappy[:, 0]), "plan": ("known", gappy)}
    result = stgnn.impute(network_of(weather(), empty=("past", gappy * np.nan), **others))
    assert result.counts.set_index("variable")["imputed"].to_dict() == {
        "flow": 60,
        "value": 0,
        "empty": 0,
        "wind": 10,
    }
    assert (np.ptp(grid_of(result, "wind"), axis=1) == 0).all()
    np.testing.assert_array_equal(grid_of(result, "plan"), gappy)
    assert "plan_imputed" not in result.table


def test_the_reported_error_is_near_the_true_one():
    truth = weather(3000, noise=1)
    values = without(truth, *(np.s_[at : at + DAY, at % 6] for at in range(50, 2900, 61)))
    result = stgnn.impute(network_of(values, chain(6)))
    error = np.abs(grid_of(result) - truth)[np.isnan(values)].mean()
    scores = result.scores.set_index("hidden")
    assert 0.5 < scores.loc["all", "mae"] / error < 2.5
    assert scores.loc["all", "mae"] < 0.5 * scores.loc["all", ["linear", "neighbours"]].min()
    assert scores.loc["longer", "readings"] > 0.8 * scores.loc["all", "readings"]


def test_a_network_without_gaps_has_no_scores():
    assert stgnn.impute(network_of(weather())).scores.empty


class TestALongHistory:
    @pytest.fixture(autouse=True)
    def _small_memory(self, monkeypatch):
        monkeypatch.setattr(coverage, "SAMPLE_CELLS", 1)
        monkeypatch.setattr(table, "PART_CELLS", 1)

    def test_a_gap_may_be_longer_than_a_part(self):
        truth = weather(9000)
        assert share_of_linear_error(truth, without(truth, np.s_[1500:4500, 0])) < 0.3

    def test_a_sensor_that_the_even_sample_misses_is_filled(self):
        values = without(weather(9000), np.s_[:1100, 0], np.s_[2000:, 0], np.s_[1500:1524, 0])
        assert np.isfinite(filled(values)[1100:2000]).all()

    def test_a_period_gets_the_estimates_of_the_whole(self):
        network = network_of(daily_pattern(4000))
        start, end = network.grid.times([1000, 2100])
        whole = stgnn.impute(network).table.query("@start <= time <= @end")
        period = stgnn.impute(network, start=start, end=end)
        pd.testing.assert_frame_equal(period.table, whole.reset_index(drop=True), check_exact=True)
        assert period.rows == 1101 * 5
