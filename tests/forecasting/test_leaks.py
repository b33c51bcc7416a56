"""Nothing from the future, and nothing from the order of a file, reaches a model or a forecast."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.graphs.recipe import GraphRecipe
from tests.synthetic import chain, daily_pattern, fit, ids, network_of, values_of, with_values

STEPS, TEST_FROM = 24 * 36, "2024-03-29"
REBUILT = GraphRecipe(builder="correlation", neighbours=2, rebuild_every=7, trailing=30)
CASES = {
    "tuned": ({"edges": chain(5)}, {}),
    "paper": ({"edges": chain(5)}, {"preset": "paper"}),
    "correlation graph": ({}, {}),
    "rebuilt graph": ({"recipe": REBUILT}, {}),
    "clock change": ({"timezone": "Europe/Berlin"}, {"horizon": 24}),
    "over a day ahead": ({}, {"horizon": 30, "model": "astgcn"}),
    "past-only variable": ({"rain": ("past", daily_pattern(STEPS, seed=3))}, {"model": "dcrnn"}),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    shape, settings = CASES[request.param]
    network = network_of(daily_pattern(STEPS), **shape)
    return network, fit(network, test_from=TEST_FROM, **settings), settings


def changed_from(network, position, change):
    for name in network.dataset.data_vars:
        values = values_of(network, name)
        values[position:] = change(values[position:])
        network = with_values(network, values, name)
    return network


def test_a_backtest_row_equals_the_forecast_on_the_data_cut_at_its_time(case):
    network, model, _ = case
    table = model.backtest(network, forecasts=True).forecasts
    for at, rows in list(table.groupby("issue_time"))[::23]:
        expected = rows.drop(columns="actual").reset_index(drop=True)
        pd.testing.assert_frame_equal(model.forecast(network.until(at), at=at), expected, atol=1e-3)


@pytest.mark.parametrize("position", [700, 712, 730])
def test_scrambling_all_after_the_issue_time_changes_no_forecast(case, position):
    network, model, _ = case
    at, random = network.grid.label(position), np.random.default_rng(0)
    usual, later, sooner = (
        model.forecast(changed_from(network, first, lambda rows: -9 * random.permuted(rows)), at=at)
        for first in (STEPS, position + 1, position)
    )
    pd.testing.assert_frame_equal(later, usual, check_exact=True)
    assert not sooner.equals(usual)


def test_a_forecast_reads_no_further_back_than_the_history_that_it_states(case):
    network, model, _ = case
    values = values_of(network)
    values[: STEPS - model.inspect()["history"]] *= 50
    assert model.forecast(with_values(network, values)).equals(model.forecast(network))


def test_multiplying_the_test_period_changes_no_weight_scaler_or_graph(case):
    network, model, settings = case
    first = network.grid.ceil([network.grid.parse(TEST_FROM)])[0]
    other = fit(
        changed_from(network, first, lambda rows: 1000 * rows), test_from=TEST_FROM, **settings
    )
    model.save("one")
    other.save("other")
    one, two = (
        {f.name: f.read_bytes() for f in Path(d).glob("*.safetensors")} for d in ("one", "other")
    )
    assert len(one) == 2
    assert one == two
    assert other.fitted.held_out.mae > 100 * model.fitted.held_out.mae


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("graph", ["edges", "sensors"])
def test_shuffling_the_rows_and_columns_of_every_file_changes_no_forecast(layout, graph):
    readings = network_of(daily_pattern(200)).dataset["value"].to_pandas().reset_index()
    if layout == "long":
        readings = readings.melt("time", var_name="sensor_id")
    places = {"sensor_id": ids(5), "latitude": [50, 50, 51, 52, 53], "longitude": [8, 8, 9, 7, 8]}
    tables = {"readings": readings, graph: chain(5) if graph == "edges" else pd.DataFrame(places)}
    forecasts = []
    for seed in (0, 1):
        for name, table in tables.items():
            shuffled = table.sample(frac=1, random_state=seed).sample(
                frac=1, axis=1, random_state=seed
            )
            shuffled.to_csv(f"{name}.csv", index=False)
        network = stgnn.read("readings.csv", **{graph: f"{graph}.csv"})
        forecasts.append(fit(network).forecast("readings.csv"))
    pd.testing.assert_frame_equal(*forecasts, check_exact=True)
