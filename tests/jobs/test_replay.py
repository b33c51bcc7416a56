"""The production loop, replayed step by step through a pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.jobs.pipeline import run
from tests.synthetic import daily_pattern, network_of

HISTORY, LIVE, RETRAIN = 24 * 20, 16, 24 * 6
OUTAGE, NEWCOMER_FROM = range(2, 12), 6
PIPELINE = f"""
ingest: {{readings: incoming, append: true}}
train: {{model: ridge, horizon: 3, max_steps: 1, every: {RETRAIN}, from: "models:/flow@champion"}}
register: flow
forecast: {{out: forecast.csv, archive: archive}}
monitor: {{archive: archive}}
"""


def feed():
    """Five sensors. One falls silent for a while, a sixth joins, and later the peaks move."""
    values = daily_pattern(HISTORY + LIVE + 2 * RETRAIN, sensors=6, missing=0)
    values[HISTORY + OUTAGE.start : HISTORY + OUTAGE.stop, 1] = np.nan
    values[: HISTORY + NEWCOMER_FROM, 5] = np.nan
    values[HISTORY + LIVE :] = 2 * np.roll(values[HISTORY + LIVE :], 9, axis=0)
    return network_of(values).dataset["value"].to_pandas()


def tick(readings):
    """Deliver readings, and run the pipeline as a scheduler would."""
    name = f"incoming/{readings.index[-1]:%m%d%H}.csv"
    readings.dropna(axis="columns", how="all").to_csv(name)
    stages = run("loop.yaml")
    assert {it.status for it in stages.values()} <= {"done", "skipped"}, stages
    return stages


def statuses():
    return pd.read_csv("forecast.csv").groupby("sensor_id")["status"].first().to_dict()


def alerts(stages):
    return {alert["kind"] for alert in stages["monitor"].facts["alerts"]}


@pytest.mark.slow
def test_the_loop_survives_an_outage_a_new_sensor_and_drift():
    Path("incoming").mkdir()
    Path("loop.yaml").write_text(PIPELINE)
    readings = feed()
    assert tick(readings[:HISTORY])["register"].facts["champion"]

    for step in range(LIVE):
        stages = tick(readings[HISTORY + step :][:1])
        assert (stages["train"].status, stages["ingest"].facts["files"]) == ("skipped", 1)
        stale = step in OUTAGE[2:]
        expected = dict.fromkeys(readings.columns[:5], "ok") | {"s001": "stale" if stale else "ok"}
        assert statuses() == expected | ({"s005": "new_sensor"} if step >= NEWCOMER_FROM else {})
        if step == OUTAGE[-1]:
            assert [it["sensor_id"] for it in stages["monitor"].facts["silent"]] == ["s001"]
    assert alerts(stages) == set()

    # What was issued live is what a backtest finds in hindsight, so nothing leaked either way.
    keys = ["issue_time", "sensor_id", "step"]
    issued = pd.read_parquet("archive").astype({"sensor_id": str}).set_index(keys)["forecast"]
    hindsight = stgnn.Forecaster.load("models:/flow/1").backtest("network", forecasts=True)
    again = hindsight.forecasts.query("sensor_id != 's005'").set_index(keys)["forecast"]
    assert len(again) == (LIVE - 2) * 5 * 3
    np.testing.assert_allclose(issued[again.index], again, rtol=1e-4)

    changed = readings[HISTORY + LIVE :]
    for start in range(0, 48, 12):
        stages = tick(changed[start : start + 12])
    assert "drift" in alerts(stages)

    stages = tick(changed[48:-24])
    challenge = stages["train"].facts["challenge"]
    assert challenge["from"] > readings.index[HISTORY].isoformat(" ")
    assert challenge["mae"] < challenge["champion_mae"]
    assert stgnn.versions("flow")["aliases"].tolist() == [[], ["champion"]]
    assert set(statuses().values()) == {"ok"}

    for start in range(len(changed) - 24, len(changed), 12):
        stages = tick(changed[start : start + 12])
    assert "drift" not in alerts(stages)
    versions = pd.read_parquet("archive").groupby("issue_time")["model_version"].first()
    assert versions.tolist() == ["models:/flow/1"] * (1 + LIVE + 4) + ["models:/flow/2"] * 3
