"""Covariates, holidays, attributes and outages, and the models from scikit-learn."""

import holidays
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingRegressor
from torch.testing import assert_close

import stgnn
from stgnn.features.attributes import encode_attributes
from stgnn.features.augmentation import TroubledBatch, level_drift
from stgnn.models.forest import Forest
from tests.synthetic import chain, daily_pattern, edge_list, fit, inner, network_of, with_values

LEARNERS = ["graph-wavenet", "ridge", "boosted-trees"]


def test_a_forest_of_arrays_predicts_what_scikit_learn_does():
    rows = np.random.default_rng(0).normal(size=(5000, 4))
    one, other = (
        HistGradientBoostingRegressor(max_iter=9, loss="absolute_error").fit(rows, 7 + y)
        for y in (rows[:, 0] * rows[:, 1], rows[:, 2])
    )
    both = Forest(**(Forest.of(one) + Forest.of(other)).arrays())
    assert both.predict(rows) == pytest.approx(one.predict(rows) + other.predict(rows))


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("carrier", ["neighbour", "past", "known"])
def test_a_model_learns_from_the_one_input_that_carries_the_signal(name, carrier):
    cause = np.random.default_rng(0).normal(size=(700, 2))
    effect = np.roll(cause, 0 if carrier == "known" else 1, axis=0)
    if carrier == "neighbour":
        network = network_of(np.c_[effect, cause], edge_list([(2, 0), (3, 1)]))
    else:
        network = network_of(effect, chain(2), cause=(carrier, cause))
    model = fit(
        network,
        name,
        steps=150,
        horizon=1,
        window=4,
        **{"batch_size": 64} if name == LEARNERS[0] else {},
    )
    # Guessing the mean misses by 0.8.
    assert model.fitted.held_out.by_sensor["mae"][:2].max() < 0.45


def test_holidays_are_forecast_as_holidays_with_a_country():
    days = pd.date_range("2024-03-01", periods=24 * 300, freq="1h")
    calendar = holidays.country_holidays("DE", subdiv="BY")
    off = np.array([day in calendar for day in days.date]) | (days.day_of_week >= 5)
    network = network_of(
        daily_pattern(len(days), 3, missing=0) * np.where(off, 0.2, 1)[:, None], chain(3)
    )

    def error_at_christmas(**country):
        model = fit(network, "ridge", horizon=24, test_from="2024-12-01", **country)
        return model.backtest(network, start="2024-12-25", end="2024-12-25 23:00").mae

    assert error_at_christmas(country="de-by") < error_at_christmas() / 4
    with pytest.raises(stgnn.StgnnError, match="ISO 3166"):
        stgnn.Forecaster(country="Narnia")


def test_attributes_are_numbers_and_short_lists_of_kinds_but_not_names():
    table = pd.DataFrame(
        {"lanes": [1, 3, np.nan], "kind": ["ramp", "main", "ramp"], "name": list("abc")}
    )
    expected = [[0, 1, -(0.5**0.5)], [1, 0, 0.5**0.5], [0, 1, 0]]
    assert encode_attributes(table) == pytest.approx(np.array(expected))


def test_attributes_reach_the_model_and_its_folder():
    network = network_of(daily_pattern(), chain(5))
    plain = fit(network).forecast(network)
    network = network_of(daily_pattern(), chain(5))
    network.dataset.coords["lanes"] = "sensor", [1, 2, 2, 3, 4]
    model = fit(network)
    model.save("model")
    assert inner(model).features.attributes.shape == (5, 1)
    assert not model.forecast(network).equals(plain)
    assert (
        stgnn.Forecaster.load("model")
        .forecast(network_of(daily_pattern()))
        .equals(model.forecast(network))
    )


@pytest.mark.parametrize("silence", [1, 7, 16, 17, 31])
def test_an_outage_in_training_looks_just_like_a_real_one(silence):
    values, issue = daily_pattern(missing=0), 400
    network = network_of(values, chain(5))
    forecaster = fit(network, steps=1, horizon=48, window=16)

    def windows(data):
        return inner(forecaster).features.windows(data, forecaster.fitted.graph, range(300, 401))

    lengths = np.array([[0], [silence], [0], [0], [0]])
    hidden = TroubledBatch(windows(network), np.array([issue]), inner(forecaster).features, lengths)
    values[issue + 1 - silence : issue + 1, 1] = np.nan
    assert_close(
        hidden.readings, windows(with_values(network, values)).batch(np.array([issue])).readings
    )


def test_a_rescaled_window_looks_just_like_one_of_rescaled_readings():
    values, issues = daily_pattern(missing=0), np.array([500])
    network = network_of(values, chain(5))
    forecaster, factor = fit(network, steps=1), torch.tensor([1, 2, 0.5, 1, 3])
    features, graph = inner(forecaster).features, forecaster.fitted.graph
    usual, scaled = (
        features.windows(with_values(network, it), graph, range(500, 501))
        for it in (values, values * factor.numpy())
    )
    troubled = TroubledBatch(
        usual, issues, features, np.zeros((5, 1), int), factor.view(5, 1, 1, 1)
    )
    for part in ("readings", "usual", "behind", "ahead", "actual"):
        assert_close(
            getattr(troubled, part), getattr(scaled.batch(issues), part), atol=1e-4, rtol=0
        )


def test_drift_is_how_far_the_weekly_level_of_a_positive_quantity_wanders():
    steady = daily_pattern(168 * 14)
    task = fit(network_of(steady), "last-value").fitted.task
    wandering = steady * np.exp(0.1 * np.tile([1, -1], 7)).repeat(168)[:, None]
    drift = level_drift(np.stack([steady, wandering, wandering - 30], axis=-1), task)
    assert drift.tolist() == pytest.approx([0, 0.1, 0], abs=0.015)


def test_a_silent_sensor_is_forecast_from_its_neighbours():
    random = np.random.default_rng(0)
    level = pd.Series(random.normal(size=1500)).ewm(span=60).mean().to_numpy()[:, None]
    values = 100 + 100 * level + random.normal(size=(1500, 4))
    model = fit(
        network_of(values, chain(4)), steps=400, batch_size=32, outages=0.3, test_from="2024-04-25"
    )
    gone = values.copy()
    gone[1300:, 1] = np.nan
    rows = model.backtest(network_of(gone, chain(4)), forecasts=True).forecasts
    rows = rows.query("sensor_id == 's001' and step == 1")
    actual = values[1320:-2, 1]
    assert set(rows["status"]) == {"stale"}
    assert (
        np.abs(rows["forecast"] - actual).mean()
        < 0.6 * np.abs(actual - values[:1300, 1].mean()).mean()
    )


@pytest.mark.parametrize("name", ["ridge", "graph-wavenet"])
def test_one_absurd_reading_does_not_carry_off_the_other_sensors(name):
    values = daily_pattern()
    model = fit(network_of(values, chain(5)), name)
    values[-1, 0] = 1e9
    others = model.forecast(network_of(values, chain(5))).query("sensor_id != 's000'")
    assert others["forecast"].max() < 10 * np.nanmax(values[:-1])
