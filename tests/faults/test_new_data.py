"""Data for a forecast that is not quite like the training data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.forecasting import issuing
from stgnn.graphs.recipe import GraphRecipe
from tests.faults.site import READINGS
from tests.synthetic import chain, daily_pattern, fit, network_of

STEPS = 24 * 33
CLOSED = pd.to_datetime([None, None, "2024-03-31 05:00", None]).as_unit("us")
REBUILT = GraphRecipe(builder="correlation", neighbours=2, rebuild_every=7, trailing=30)
CASES = {
    "a closed road and a clock change": (
        {"edges": chain(5).assign(valid_to=CLOSED), "timezone": "Europe/Berlin"},
        {},
    ),
    "a rebuilt graph": ({"recipe": REBUILT}, {"model": "stgcn", "preset": "paper"}),
    "no graph": ({}, {"model": "last-value"}),
}


def issued(model, network, issues):
    parts = issuing.issue(model.fitted, network, issues)
    return pd.concat([part.table() for part in parts], ignore_index=True)


@pytest.mark.parametrize("case", CASES)
def test_a_forecast_is_the_same_at_any_stride_and_from_just_its_history(case, monkeypatch):
    values, (shape, settings) = daily_pattern(STEPS), CASES[case]
    values[700:740, 1] = values[750:760] = values[:720, 2] = np.nan
    network = network_of(values, **shape)
    model = fit(network, steps=4, test_from="2024-03-29", **settings)
    whole = issued(model, network, range(690, STEPS))
    monkeypatch.setattr(issuing, "READINGS_PER_SPAN", 1)
    monkeypatch.setattr(issuing, "LEAST_STEPS_PER_SPAN", 40)
    tables = [issued(model, network, range(690, STEPS, every)) for every in (2, 19)]
    history = model.inspect()["history"]
    for first in range(700 - history, STEPS - history, 17):
        rows = network.dataset.isel(time=slice(first, first + history))
        cut = replace(network, dataset=rows, grid=network.grid.starting_at(first))
        tables.append(issued(model, cut, range(history - 1, history)))
    for table in tables:
        expected = whole[whole["issue_time"].isin(table["issue_time"])].reset_index(drop=True)
        pd.testing.assert_frame_equal(table, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("step", ["30min", "2h"])
def test_files_at_another_step_are_refused(site, step):
    with pytest.raises(stgnn.StgnnError, match=f"come every {step}"):
        stgnn.forecast("model", READINGS.resample(step).ffill())


def test_an_input_whose_feed_has_stopped_is_named(caplog):
    table = READINGS.assign(rain=READINGS["s000"] / 9)
    model = fit(stgnn.read(table, past="rain"), "ridge")
    model.forecast(table)
    assert not caplog.text
    table.loc["2024-03-08":, "rain"] = np.nan
    for data in (table, table.drop(columns="rain")):
        caplog.clear()
        assert np.isfinite(model.forecast(data)["forecast"]).all()
        assert 'no value of "rain"' in caplog.text


@pytest.mark.parametrize("data", ["feed", "feed/readings.csv"])
def test_a_file_of_readings_is_never_written_over(site, data):
    Path("feed").mkdir()
    READINGS.to_csv(out := Path("feed/readings.csv"))
    before = out.read_bytes()
    for verb in (stgnn.forecast, stgnn.Forecaster.backtest):
        with pytest.raises(stgnn.StgnnError, match="would be lost"):
            verb(stgnn.Forecaster.load("model"), data, out=out)
    assert out.read_bytes() == before
