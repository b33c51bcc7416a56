"""Odd but real networks, through training, a forecast, a backtest and a batch job."""

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.graphs.recipe import GraphRecipe
from tests.synthetic import chain, daily_pattern, fit, network_of, values_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STEPS, TEST_FROM = 24 * 12, 24 * 10
USUAL = daily_pattern(STEPS, 4)
FIGURES = ["forecast", "q0.1", "q0.9"]


def first_sensor(value, steps=STEPS):
    values = USUAL.copy()
    values[:steps, 0] = value
    return network_of(values, chain(4))


def rare_events():
    random = np.random.default_rng(0)
    return network_of(random.poisson(0.03, USUAL.shape) * random.gamma(2, 2, USUAL.shape))


# The network, its first test position, and the horizon.
ODD = {
    "one sensor": (network_of(USUAL[:, :1]), TEST_FROM, 3),
    "no edges": (network_of(USUAL, recipe=GraphRecipe(builder="none")), TEST_FROM, 3),
    "a constant sensor": (first_sensor(7.0), TEST_FROM, 3),
    "all constant": (network_of(np.full(USUAL.shape, 7.0)), TEST_FROM, 3),
    "all zero": (network_of(np.zeros(USUAL.shape)), TEST_FROM, 3),
    "none in training": (first_sensor(np.nan, TEST_FROM + 5), TEST_FROM, 3),
    "never a reading": (first_sensor(np.nan), TEST_FROM, 3),
    "near 1e9": (network_of(USUAL + 1e9), TEST_FROM, 3),
    "near 1e-9": (network_of(USUAL * 1e-11), TEST_FROM, 3),
    "1e9 beside 10": (network_of(USUAL * [1e7, 1, 1, 1]), TEST_FROM, 3),
    "negative": (network_of(-USUAL), TEST_FROM, 3),
    "mostly zeros": (rare_events(), TEST_FROM, 3),
    "three days": (network_of(USUAL[:72]), 60, None),
    "over a day ahead": (network_of(USUAL), TEST_FROM, 30),
    "a clock change": (network_of(daily_pattern(24 * 32, 4), timezone="Europe/Berlin"), 700, 6),
    "months": (network_of(USUAL[:96], step="1MS", timezone="Europe/Berlin"), 80, 3),
}


@pytest.mark.parametrize("name", ["auto", "gcrn"])
@pytest.mark.parametrize("case", ODD)
def test_an_odd_network_gets_sound_forecasts_that_agree_in_every_verb(case, name):
    network, test_from, horizon = ODD[case]
    grid, readings = network.grid, pd.DataFrame(values_of(network), columns=network.sensors.index)
    fit(network, name, horizon=horizon, test_from=grid.label(test_from)).save("model")
    model = stgnn.Forecaster.load("model")
    result = model.backtest(network, forecasts=True)
    rows = result.forecasts
    assert np.isfinite(rows[FIGURES]).all(axis=None)
    assert (rows["q0.1"] <= rows["forecast"]).all()
    assert (rows["forecast"] <= rows["q0.9"]).all()

    known = rows[rows["status"] != "new_sensor"]
    least, most = (known["sensor_id"].map(it) for it in (readings.min(), readings.max()))
    reach = np.where(most > least, most - least, max(1, readings.std().median()))
    assert known["forecast"].between(least - reach, most + reach).all()
    if name == "auto":
        assert result.mae <= 1.2 * result.to_json()["baselines"]["last-value"]["mae"] + 1e-6

    stgnn.batch(model, network, "batch", every=7, end=rows["issue_time"].max())
    at = rows["issue_time"].iloc[len(rows) // 2]
    for table in (pd.read_parquet("batch"), model.forecast(network.until(at), at=at)):
        both = table.merge(rows, on=["sensor_id", "issue_time", "valid_time", "status"])
        scale = both["sensor_id"].map(readings.std()).fillna(1).replace(0, 1)
        assert len(both) == len(table)
        for figure in FIGURES:
            assert ((both[f"{figure}_x"] - both[f"{figure}_y"]).abs() <= 1e-4 * scale).all()
