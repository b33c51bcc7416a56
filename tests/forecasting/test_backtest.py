import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.forecasting import issuing
from tests.synthetic import chain, daily_pattern, fit, network_of, values_of

NETWORK = network_of(daily_pattern(), chain(5))
FIRST = 24 * 21


@pytest.fixture(scope="module")
def model():
    return fit(NETWORK, test_from="2024-03-22")


def test_scores_are_those_of_the_forecasts_written(model):
    result = model.backtest(NETWORK, out="rows.parquet")
    rows = pd.read_parquet("rows.parquet")
    assert rows["issue_time"].nunique() == result.issues == 72 - 3 + 1
    assert rows["issue_time"].min() == pd.Timestamp("2024-03-21 23:00")
    scores = result.scores.query("forecaster == 'model'").set_index("step")
    for step, part in [*rows.dropna().groupby("step"), ("all", rows.dropna())]:
        error = (part["forecast"] - part["actual"]).abs()
        expected = [
            error.mean(),
            (error**2).mean() ** 0.5,
            error.sum() / part["actual"].sum(),
            len(part),
        ]
        assert scores.loc[step, ["mae", "rmse", "wape", "scored"]].tolist() == pytest.approx(
            expected
        )


def test_baselines_are_the_last_reading_and_the_reading_a_week_earlier(model):
    values = daily_pattern(missing=0)
    values[FIRST + 5 : FIRST + 40, 2] = np.nan
    issues = np.arange(FIRST - 1, len(values) - 3)[:, None]
    valid = issues + np.arange(1, 4)
    last = pd.DataFrame(values).ffill().to_numpy()[issues]
    baselines = model.backtest(network_of(values)).to_json()["baselines"]
    for name, forecast in {"last-value": last, "seasonal-naive": values[valid - 168]}.items():
        assert baselines[name]["mae"] == pytest.approx(np.nanmean(abs(forecast - values[valid])))


def test_scores_do_not_depend_on_batches_or_parts(model, monkeypatch):
    usual = model.backtest(NETWORK).scores
    monkeypatch.setattr(issuing, "READINGS_PER_SPAN", 1)
    monkeypatch.setattr(issuing, "FORECASTS_PER_PART", 100)
    pd.testing.assert_frame_equal(model.backtest(NETWORK, batch_size=1).scores, usual, rtol=1e-6)


def test_from_and_to_bound_the_valid_times_inclusively(model):
    start, end = pd.Timestamp("2024-03-23 04:00"), pd.Timestamp("2024-03-23 09:00")
    valid = model.backtest(NETWORK, start=start, end=end, forecasts=True).forecasts["valid_time"]
    assert (valid.min(), valid.max()) == (start, end)
    with pytest.raises(stgnn.StgnnError, match="whole horizon"):
        model.backtest(NETWORK, start=start, end=start)


def test_targets_that_the_model_learned_from_are_never_scored(model, caplog):
    assert model.backtest(NETWORK, start="2024-03-05").start == "2024-03-22 00:00:00"
    assert "trained until 2024-03-21 23:00" in caplog.text


def test_an_up_to_date_model_shows_its_held_out_result_until_there_is_new_data(caplog):
    older = NETWORK.before(FIRST)
    fit(older).save("model")
    model = stgnn.Forecaster.load("model")
    assert model.inspect()["trained_until"] == "2024-03-21 23:00:00"
    kept = model.backtest(older, forecasts=True)
    assert (kept.held_out, kept.end, len(kept.forecasts)) == (True, "2024-03-21 23:00:00", 0)
    assert "held-out scores" in caplog.text
    fresh = model.backtest(NETWORK)
    assert (fresh.held_out, fresh.start) == (False, "2024-03-22 00:00:00")


def test_an_empty_window_is_still_forecast(model):
    values = values_of(NETWORK)
    values[FIRST - 30 : FIRST + 30] = np.nan
    table = model.backtest(network_of(values), forecasts=True).forecasts
    assert table["issue_time"].nunique() == 70
    assert table["forecast"].notna().all()


def test_a_loss_to_a_baseline_is_said_plainly():
    result = (
        stgnn.Forecaster("last-value")
        .fit(NETWORK, test_from="2024-03-22", track=False)
        .backtest(NETWORK)
    )
    assert result.to_json()["loses_to"] == ["seasonal-naive"]
    assert "loses to the best baseline, seasonal-naive" in str(result)
