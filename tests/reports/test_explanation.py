from dataclasses import replace

import numpy as np
import pytest

from stgnn.forecasting.explanation import Explainer
from tests.synthetic import chain, daily_pattern, fit, network_of, values_of, with_values

AT = 500


def effects(fitted, network, sensor="s002", step=1):
    table = Explainer(fitted, network, AT).effects(sensor)
    return table[table["step"] == step].set_index("name")["effect"]


def forecast(model, network, sensor="s002"):
    table = model.forecast(network, at=network.grid.label(AT))
    return table.loc[table["sensor_id"] == sensor, "forecast"].iloc[0]


def mean_of(model, variable):
    features = model.fitted.members[0].model.features
    return features.scaler.centre[2, features.task.variables.index(variable)]


@pytest.fixture(scope="module")
def flowing():
    """Each sensor reads what the one upstream of it read a step before."""
    noise = np.random.default_rng(0).normal(50, 5, 605)
    noise[AT + 4] = 70
    return network_of(np.column_stack([noise[5 - n : 605 - n] for n in range(5)]), chain(5))


@pytest.mark.parametrize("name", ["ridge", "boosted-trees"])
def test_the_upstream_sensor_is_found_to_move_the_forecast(flowing, name):
    found = effects(fit(flowing, name, steps=40).fitted, flowing)
    neighbours = found.filter(regex=r"^s\d")
    assert neighbours.idxmax() == "s001"
    assert neighbours["s001"] > 5 * neighbours.drop("s001").abs().max()


def test_an_effect_is_what_forecasting_from_changed_readings_gives(flowing):
    model = fit(flowing, "stgcn", preset="paper", per_sensor_scale=False)
    values = values_of(flowing)
    values[:, 1] = mean_of(model, "value")
    expected = forecast(model, flowing) - forecast(model, with_values(flowing, values))
    assert abs(expected) > 0.01
    assert effects(model.fitted, flowing)["s001"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "label"), [("rain", "rain (recent)"), ("price", "price (known ahead)")]
)
def test_each_covariate_is_hidden_alone(name, label):
    rain, price = np.random.default_rng(1).normal(size=(2, 576, 5))
    rain[AT], price[AT + 1] = 3, 3
    values = daily_pattern() + 5 * price + 5 * np.roll(rain, 1, axis=0)
    network = network_of(values, chain(5), rain=("past", rain), price=("known", price))
    model = fit(network, "ridge", country="NZ")
    changed = values_of(network, name)
    changed[:, 2] = mean_of(model, name)
    expected = forecast(model, network) - forecast(model, with_values(network, changed, name))
    assert expected > 5
    assert effects(model.fitted, network)[label] == pytest.approx(expected, abs=1e-3)


def test_a_seasonal_forecast_rests_on_its_lag_alone():
    network = network_of(daily_pattern(missing=0), chain(5))
    found = effects(fit(network, "seasonal-naive").fitted, network)
    usual = forecast(fit(network, "seasonal-profile"), network)
    lag = found.filter(like="earlier")
    assert lag.item() == pytest.approx(values_of(network)[AT + 1 - 168, 2] - usual, abs=1e-3)
    assert not found.drop(lag.index).any()


def test_a_model_without_a_graph_has_no_effect_of_other_sensors(flowing):
    found = effects(fit(flowing, spatial="none").fitted, flowing)
    assert found["Other sensors' readings"] == pytest.approx(0, abs=1e-4)
    assert found.filter(regex=r"^s\d").empty


def test_a_blend_has_its_members_effects_by_their_weights(flowing):
    ridge, last = (fit(flowing, name, window=16).fitted for name in ("ridge", "last-value"))
    members = replace(ridge.members[0], weight=0.25), replace(last.members[0], weight=0.75)
    expected = (0.25 * effects(ridge, flowing)).add(0.75 * effects(last, flowing), fill_value=0)
    blended = effects(replace(ridge, members=members), flowing)
    np.testing.assert_allclose(blended[expected.index], expected, atol=1e-5)
