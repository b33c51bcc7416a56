from dataclasses import replace

import numpy as np
import pytest

import stgnn
from stgnn.forecasting.backtest import backtest
from stgnn.graphs.recipe import GraphRecipe
from tests.synthetic import chain, daily_pattern, fit, network_of

STEPS = 24 * 80


@pytest.fixture(scope="module")
def result():
    """Afternoons are four times as noisy as mornings, and so is the last sensor, for its size."""
    hour = np.arange(STEPS)[:, None] % 24
    noise = (
        np.where(hour >= 12, 4, 1) * [1, 1, 1, 4] * np.random.default_rng(0).normal(size=(STEPS, 4))
    )
    network = network_of(500 + 100 * np.sin(2 * np.pi * hour / 12) + noise, chain(4))
    model = fit(network, "seasonal-profile", validation_from="2024-04-10", test_from="2024-05-01")
    return model.backtest(network, quantiles=[0.975, 0.5, 0.025], forecasts=True)


def test_quantiles_never_cross_and_each_is_calibrated(result):
    table = result.forecasts
    quantiles = table.filter(regex="^q")
    assert quantiles.columns.tolist() == ["q0.025", "q0.1", "q0.5", "q0.9", "q0.975"]
    assert (np.diff(quantiles, axis=1) >= 0).all()
    below = quantiles.ge(table["actual"], axis=0).mean()
    assert below.tolist() == pytest.approx([0.025, 0.1, 0.5, 0.9, 0.975], abs=0.035)


def test_intervals_are_wider_where_the_sensor_or_the_hour_is_harder(result):
    by_sensor, by_hour = result.by_sensor["width"], result.by_hour["width"]
    assert by_sensor[3] > 2 * by_sensor[:3].max()
    assert by_hour[12:].mean() > 1.7 * by_hour[:12].mean()


def test_scores_and_breakdowns_are_those_of_the_rows(result):
    table, scores = result.forecasts, result.to_json()
    actual, error = table["actual"], (table["actual"] - table["forecast"]).abs()
    levels = np.array([0.025, 0.1, 0.5, 0.9, 0.975])
    misses = actual.to_numpy()[:, None] - table.filter(regex="^q").to_numpy()
    assert scores["coverage"] == pytest.approx(actual.between(table["q0.1"], table["q0.9"]).mean())
    assert scores["width"] == pytest.approx((table["q0.9"] - table["q0.1"]).mean())
    assert scores["pinball"] == pytest.approx(
        np.maximum(levels * misses, (levels - 1) * misses).mean()
    )
    for breakdown, group in [
        (result.by_sensor, table["sensor_id"]),
        (result.by_hour, table["valid_time"].dt.hour),
    ]:
        assert breakdown["mae"].tolist() == pytest.approx(error.groupby(group).mean().tolist())


def test_mape_leaves_out_readings_under_its_floor_and_says_how_many():
    network = network_of(np.random.default_rng(0).choice([0, 0.01, 5, 9], (300, 3)), chain(3))
    result = fit(network, "last-value", test_from="2024-03-11").backtest(network, forecasts=True)
    scores, table = result.to_json()["variables"]["value"], result.forecasts
    kept = table[table["actual"] > 1]
    assert 0.01 < scores["mape_floor"] < 5
    assert scores["mape"] == pytest.approx((kept["forecast"] / kept["actual"] - 1).abs().mean())
    assert scores["mape_left_out"] == pytest.approx(1 - len(kept) / len(table))


def test_a_quantile_out_of_range_is_refused():
    network = network_of(np.ones((99, 2)), chain(2))
    with pytest.raises(stgnn.StgnnError, match="not 90"):
        fit(network, "last-value").forecast(network, quantiles=[90])


@pytest.mark.parametrize(
    ("offset", "recipe"), [(1e9, None), (0, GraphRecipe(builder="correlation", rebuild_every=168))]
)
def test_intervals_do_not_depend_on_an_offset_or_on_the_graphs_history(offset, recipe):
    def width(network):
        model = fit(network, "ridge", spatial="none", test_from="2024-03-22")
        return model.backtest(network, quantiles=np.array([0.5])).to_json()["width"]

    values = daily_pattern()
    changed = network_of(values + offset, recipe=recipe)
    assert width(changed) == pytest.approx(width(network_of(values)), rel=0.15)


def test_a_target_with_no_readings_in_validation_still_gets_an_interval():
    other = daily_pattern(seed=1)
    other[380:520] = np.nan
    network = network_of(daily_pattern(), chain(5), other=("target", other))
    table = fit(network, "last-value", test_from="2024-03-22").forecast(network)
    assert (table["q0.9"] > table["q0.1"]).all()


def test_intervals_follow_the_errors_when_the_readings_become_harder_or_easier():
    random = np.random.default_rng(0)
    # Each step is as large as before. Only how long a drift lasts changes, so no sign shows it.
    flips = random.random((2400, 12)) < np.repeat([0.5, 0.1, 0.7], [1200, 600, 600])[:, None]
    values = 500 + (np.where(flips, -1, 1).cumprod(axis=0) * random.random(flips.shape)).cumsum(0)
    network = network_of(values, chain(12))
    model = fit(network.before(1200), "ridge", horizon=8)

    def miscoverage(fitted, start, end):
        scores = backtest(fitted, network, network.grid.label(start), network.grid.label(end))
        return abs(scores.to_json()["coverage"] - 0.8)

    fixed = replace(model.fitted, calibration=replace(model.fitted.calibration, usual_miss=None))
    for period in [(1250, 1799), (1850, 2399)]:
        assert miscoverage(model.fitted, *period) < miscoverage(fixed, *period) / 2


def test_without_a_graph_no_other_sensor_moves_an_interval():
    values = daily_pattern()
    model = fit(network_of(values, chain(5)), spatial="none")
    before = model.forecast(network_of(values, chain(5)))
    values[-30:, 1:] *= 3
    assert model.forecast(network_of(values, chain(5)))[:3].equals(before[:3])
