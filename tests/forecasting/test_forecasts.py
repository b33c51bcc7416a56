from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stgnn
from tests.synthetic import chain, daily_pattern, fit, network_of, values_of, with_values

NETWORK = network_of(daily_pattern(), chain(5))


@pytest.fixture(scope="module")
def model():
    return fit(NETWORK, steps=80, test_from="2024-03-20")


def statuses(table):
    return table.groupby("sensor_id")["status"].first().tolist()


def test_the_forecast_is_of_the_real_future_in_the_users_units(model):
    table = model.forecast(NETWORK)
    columns = "sensor_id variable issue_time valid_time step forecast q0.1 q0.9 status"
    assert table.columns.tolist() == columns.split()
    assert set(table["issue_time"]) == {pd.Timestamp("2024-03-24 23:00")}
    assert (table["valid_time"] - table["issue_time"] == table["step"] * pd.Timedelta("1h")).all()
    usual = np.nanmean(values_of(NETWORK).reshape(24, 24, 5), axis=0)[:3].T
    assert table["forecast"].tolist() == pytest.approx(usual.ravel().tolist(), rel=0.1)
    assert statuses(table) == ["ok"] * 5


def test_intervals_hold_the_forecast_and_most_readings(model):
    table = model.backtest(NETWORK, forecasts=True).forecasts.dropna()
    assert table["forecast"].between(table["q0.1"], table["q0.9"]).all()
    assert table["actual"].between(table["q0.1"], table["q0.9"]).mean() == pytest.approx(
        0.8, abs=0.06
    )


@pytest.mark.parametrize(("shift", "goes_negative"), [(0, False), (-0.01, True)])
def test_only_a_quantity_that_has_been_negative_is_forecast_below_zero(shift, goes_negative):
    network = network_of(np.random.default_rng(0).poisson(0.2, (300, 5)) + shift, chain(5))
    table = fit(network, test_from="2024-03-11").backtest(network, forecasts=True).forecasts
    assert (table[["forecast", "q0.1"]] < 0).any(axis=None) == goes_negative


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_readings_does_not_matter(model, unit):
    scaled = with_values(NETWORK, values_of(NETWORK) * unit)
    error = fit(scaled, steps=80, test_from="2024-03-20").backtest(scaled).mae
    assert error / unit == pytest.approx(model.backtest(NETWORK).mae, rel=0.02)


def test_silent_and_absent_sensors_are_marked_stale(model):
    values = values_of(NETWORK)[:, :4]
    values[-3:, 1] = np.nan
    assert statuses(model.forecast(network_of(values))) == ["ok", "stale", "ok", "ok", "stale"]


def test_less_history_than_the_model_reads_is_marked(model):
    assert statuses(model.forecast(NETWORK, at="2024-03-02")) == ["short_history"] * 5


def test_an_unknown_sensor_gets_its_last_reading_and_shifts_no_other(model):
    wider = network_of(
        np.c_[values_of(NETWORK), np.full(NETWORK.steps, 4.5)], pd.concat([chain(5), chain(6)[4:]])
    )
    table = model.forecast(wider)
    assert table[15:][["forecast", "status"]].to_numpy().tolist() == [[4.5, "new_sensor"]] * 3
    pd.testing.assert_frame_equal(table[:15], model.forecast(NETWORK), check_exact=True)


def test_a_single_sensor_needs_no_graph():
    network = network_of(daily_pattern(sensors=1))
    assert not fit(network, steps=60).fitted.held_out.to_json()["loses_to"].count("last-value")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (network_of(daily_pattern(), step="5min"), "--step 1h"),
        (network_of(daily_pattern(), timezone="Asia/Tokyo"), "without --timezone"),
        (replace(NETWORK, dataset=NETWORK.dataset.rename(value="speed")), 'variable "value"'),
        (replace(NETWORK, dataset=NETWORK.dataset.assign_coords(sensor=list("abcde"))), "the ids"),
    ],
)
def test_data_of_another_kind_is_refused(model, data, cause):
    with pytest.raises(stgnn.StgnnError, match=cause):
        model.forecast(data)


@pytest.mark.parametrize("at", ["2023-01-01", "2030-01-01"])
def test_an_issue_time_far_from_the_readings_is_refused(model, at):
    with pytest.raises(stgnn.StgnnError, match="nothing to forecast from"):
        model.forecast(NETWORK, at=at)


def test_edges_that_have_all_ended_are_not_silently_dropped():
    dated = network_of(daily_pattern(), chain(5).assign(valid_to=pd.Timestamp("2024-03-25")))
    with pytest.raises(stgnn.StgnnError, match="edges all end"):
        fit(dated).forecast(network_of(daily_pattern(24 * 26)))
    with pytest.raises(stgnn.StgnnError, match="edges all end"):
        fit(network_of(daily_pattern(24 * 26), dated.edges))


@pytest.mark.parametrize(("begins", "status"), [(430, "ok"), (520, "ok"), (572, "new_sensor")])
def test_a_sensor_that_began_late_is_forecast_at_its_own_level(begins, status):
    values = daily_pattern() * [100, 100, 100, 100, 0.1]
    values[:begins, 4] = np.nan
    network = network_of(values, chain(5))
    rows = fit(network, steps=40).forecast(network)[-3:]
    assert rows["forecast"].between(3, 20).all()
    assert set(rows["status"]) == {status}


def test_a_known_ahead_variable_is_used_and_must_cover_the_horizon():
    price = np.random.default_rng(0).normal(size=500)
    values = 20 + 3 * price[:, None] * np.ones(3)
    values[-3:] = np.nan
    network = network_of(values, chain(3), price=("known", price))
    model = fit(network, steps=200, batch_size=32)
    assert model.forecast(network)["forecast"][:3].tolist() == pytest.approx(
        20 + 3 * price[-3:], abs=1
    )
    with pytest.raises(stgnn.StgnnError, match='"price" has no value for 2024-03-21 19:00'):
        model.forecast(network.before(499))


def test_a_known_ahead_value_missing_at_one_sensor_is_named():
    lanes = np.ones((NETWORK.steps, 5))
    lanes[:, 0] = lanes[-1, 3] = np.nan
    network = network_of(daily_pattern(), chain(5), lanes=("known", lanes))
    model = fit(network, steps=1)
    assert len(model.forecast(network, at="2024-03-24 19:00")) == 15
    with pytest.raises(stgnn.StgnnError, match='2024-03-24 23:00:00 at "s003"'):
        model.forecast(network, at="2024-03-24 20:00")
