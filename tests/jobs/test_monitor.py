import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stgnn
from tests.jobs.helpers import run, table_in
from tests.synthetic import daily_pattern, fit, network_of

VALUES = daily_pattern(steps=24 * 50)


@pytest.fixture(scope="module")
def model():
    return fit(network_of(VALUES[: 24 * 35]), "ridge", test_from="2024-03-25")


def watch(model, network, **options):
    """Monitor forecasts from each step of the last ten days."""
    network = network if isinstance(network, stgnn.SensorNetwork) else network_of(network)
    stgnn.batch(model, network, "issued", start="2024-04-10")
    return stgnn.monitor(model, network, "issued", **options)


def kinds(result):
    return [alert.kind for alert in result.alerts]


def changed(rows, sensors, value, values=VALUES):
    values = values.copy()
    values[rows, sensors] = value
    return values


def test_scores_are_those_of_the_archived_rows_and_healthy_data_is_quiet(model):
    result = watch(model, VALUES)
    readings = network_of(VALUES).dataset["value"].to_series().rename("actual")
    rows = table_in("issued").join(readings, on=["valid_time", "sensor_id"]).dropna()
    rows = rows[rows["valid_time"] >= result.start]
    errors = (rows["forecast"] - rows["actual"]).abs()
    (scores,) = result.scores.to_dict("records")
    assert scores["scored"] == len(rows)
    assert scores["mae"] == pytest.approx(errors.mean())
    assert scores["coverage"] == rows["actual"].between(rows["q0.1"], rows["q0.9"]).mean()
    assert scores["drift"] == pytest.approx(errors.mean() / model.fitted.held_out.mae, rel=0.05)
    np.testing.assert_allclose(result.by_time["mae"], errors.groupby(rows["valid_time"]).mean())
    assert len(result.by_time) == 7 * 24
    assert result.alerts == []


@pytest.mark.parametrize(("steps", "noise"), [(24 * 7, 4), (24, 12)])
def test_slow_and_sudden_drift_are_alerts(model, steps, noise):
    values = VALUES.copy()
    values[-steps:] += np.random.default_rng(0).normal(0, noise, (steps, 5))
    assert "drift" in kinds(watch(model, values))
    assert "drift" not in kinds(watch(model, values, drift=20))


def test_drift_is_judged_only_on_this_models_forecasts_of_readings_that_it_never_saw(model, caplog):
    network = network_of(VALUES)
    poor, retrained = fit(network.before(24 * 35), "last-value"), fit(network, "ridge")
    for time in network.grid.times(np.arange(len(VALUES) - 5, len(VALUES))):
        for one in (model, poor, retrained):
            stgnn.forecast(one, network, at=time, archive="archive")
    result = stgnn.monitor(model, network, "archive", drift=2)
    scores = result.scores.set_index("model")
    assert scores["mae"].max() > 2 * scores.loc[result.model, "mae"]
    assert scores["drift"].dropna().index.tolist() == [result.model]
    assert result.alerts == []

    result = stgnn.monitor(retrained, network, "archive")
    assert result.model not in set(result.scores["model"])
    assert "Drift is not judged" in caplog.text


def test_an_outage_is_an_alert_unless_the_sensor_is_retired(model):
    network = network_of(changed(slice(-8, None), 1, np.nan, changed(-9, 1, 40)))
    result = watch(model, network)
    assert kinds(result) == ["silent"]
    (silent,) = result.to_json()["silent"]
    assert (silent["sensor_id"], silent["steps"]) == ("s001", 8)
    assert silent["last_reading"] == "2024-04-19T15:00:00"

    retired = pd.to_datetime([None, "2024-04-19 16:00", None, None, None]).as_unit("us")
    dataset = network.dataset.assign_coords(retired=("sensor", retired))
    assert watch(model, replace(network, dataset=dataset)).alerts == []


def test_a_sensor_that_sleeps_each_night_is_listed_but_no_alert(model):
    result = watch(model, changed(np.arange(len(VALUES)) % 24 >= 16, 1, np.nan))
    assert result.silent["sensor_id"].tolist() == ["s001"]
    assert "silent" not in kinds(result)


def test_an_earlier_outage_of_the_whole_network_hides_no_later_one(model):
    values = changed(slice(-300, -200), slice(None), np.nan, changed(slice(-8, None), 1, np.nan))
    assert "silent" in kinds(watch(model, values))


def test_a_sensor_that_has_left_the_data_is_silent(model):
    result = watch(model, VALUES[:, :4])
    assert "silent" in kinds(result)
    assert result.to_json()["silent"][0]["last_reading"] is None


def test_a_spike_is_an_alert_for_a_day(model):
    result = watch(model, changed(-1, 0, 60))
    assert kinds(result) == ["outlier"]
    assert result.outliers[["sensor_id", "actual"]].to_numpy().tolist() == [["s000", 60]]
    last_forecast = table_in("issued").query("sensor_id == 's000' and step == 1").iloc[-2]
    assert result.outliers["forecast"].item() == last_forecast["forecast"]

    result = watch(model, changed(-30, 0, 60))
    assert 60 in set(result.outliers["actual"])
    assert result.alerts == []


def test_the_exit_code_tells_health_an_alert_and_a_mistake_apart(model):
    model.save("model")
    stgnn.save(network_of(VALUES[:-1]), "network")
    line = "monitor model network --archive archive"
    assert "not an archive" in run(line, code=2).stderr
    run("forecast model network --at 2024-04-01 --archive archive")
    assert "ALERT idle" in run(line, code=3).stdout

    run("forecast model network --archive archive")
    assert json.loads(run(f"{line} --json").stdout)["scores"] == []
    stgnn.save(network_of(VALUES), "network")
    assert "No alerts." in run(line).stdout

    stgnn.save(network_of(changed(slice(-9, None), 1, np.nan, changed(-1, 0, 60))), "network")
    assert 'The farthest is 60 at "s000"' in run(line, code=3).stdout
    alerts = json.loads(run(f"{line} --json", code=3).stdout)["alerts"]
    assert [alert["kind"] for alert in alerts] == ["silent", "outlier"]
    assert "--drift" in run(f"{line} --drift 0.5", code=2).stderr
