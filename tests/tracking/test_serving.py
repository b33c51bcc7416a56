import subprocess
import sys
from contextlib import chdir
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
import requests
import yaml

import stgnn
from stgnn.tracking.serving import Service
from stgnn.tracking.sources import locate
from tests.synthetic import daily_pattern, fit, network_of
from tests.tracking.helpers import NETWORK, mlflow_process

IDS = {"s000": "007", "s001": "7", "s002": "1e3", "s003": "a,b", "s004": "Süd"}


def long_table(network):
    stgnn.export(network, "long.csv")
    return pd.read_csv("long.csv", dtype={"sensor_id": str})


def assert_same(answer, expected):
    times = {
        name: expected[name].map(pd.Timestamp.isoformat) for name in expected.filter(like="_time")
    }
    pd.testing.assert_frame_equal(answer, expected.assign(**times), check_dtype=False, rtol=1e-5)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A model trained from a wide file with its own date format, behind `mlflow models serve`."""
    with chdir(home := tmp_path_factory.mktemp("served")):
        wide = NETWORK.dataset["value"].to_pandas().rename(columns=IDS)
        wide.to_csv("wide.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
        network = stgnn.read("wide.csv", timezone="Asia/Tokyo", time_format="%d.%m.%Y %H:%M")
        model = stgnn.Forecaster("graph-wavenet", horizon=3)
        model.fit(network, max_steps=4, register="flow")
        table, folder = long_table(network), locate("models:/flow@champion").folder
        arguments = ["models", "serve", "-m", "models:/flow@champion", "--env-manager", "local"]
        with mlflow_process(arguments, home) as address:
            yield f"{address}/invocations", model, network, table, folder


def post(url, table, **params):
    rows = table.astype(object).where(table.notna(), None).to_dict("split", index=False)
    return requests.post(url, json={"dataframe_split": rows, "params": params})


def forecasts(response):
    assert response.ok, response.text
    return pd.DataFrame(response.json()["predictions"])


def test_the_stated_history_gives_the_numbers_of_forecast_and_less_is_marked(served):
    url, model, network, table, folder = served
    history = yaml.safe_load((folder / "MLmodel").read_text())["metadata"]["history_steps"]
    times = sorted(table["time"].unique())
    assert history < len(times)
    enough = table[table["time"] >= times[-history]]
    assert_same(forecasts(post(url, enough)), model.forecast(network))
    for steps in (history - 1, 1):
        answer = forecasts(post(url, table[table["time"] >= times[-steps]]))
        assert set(answer["status"]) == {"short_history"}


def test_a_request_may_be_csv_or_parquet_and_may_set_the_time_and_quantiles(served):
    url, model, network, table, _ = served
    bodies = {
        "text/csv": table.to_csv(index=False).encode(),
        "application/vnd.apache.parquet": table.to_parquet(),
    }
    for kind, body in bodies.items():
        answer = requests.post(url, body, headers={"Content-Type": kind})
        assert_same(forecasts(answer), model.forecast(network))
    options = {"at": "2024-03-23 05:00", "quantiles": [0.99]}
    assert_same(forecasts(post(url, table, **options)), model.forecast(network, **options))


def test_a_bad_request_gets_a_400_that_names_the_cause(served):
    url, _, _, table, _ = served
    table = table.sort_values("time").tail(100).dropna()
    faults = {
        "value": post(url, table.drop(columns="value")),
        "fast": post(url, table.assign(value="fast")),
        "no rows": post(url, table[:0]),
        "has no sensor_id": post(url, table.assign(sensor_id=None)),
        "Check the ids": post(url, table.assign(sensor_id="x" + table["sensor_id"])),
        "yesterday": post(url, table.assign(time="yesterday")),
        "two values": post(url, pd.concat([table, table.tail(1).assign(value=1.5)])),
        "is not a time": post(url, table, at="soon"),
        "A quantile is": post(url, table, quantiles=[2.0]),
    }
    for cause, response in faults.items():
        assert response.status_code == 400, cause
        assert cause in response.json()["message"].rpartition("\nError: ")[2]


def test_the_requirements_are_exact_and_include_the_code(served):
    *_, folder = served
    *pins, wheel = (folder / "requirements.txt").read_text().splitlines()
    assert f"pandas=={metadata.version('pandas')}" in pins
    assert all("==" in pin and "+" not in pin for pin in pins)
    install = ["pip", "install", "--no-deps", "--no-index", "--target", "site", folder / wheel]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    code = "import stgnn.errors; print(stgnn.errors.__file__)"
    assert "site" in subprocess.check_output(
        [sys.executable, "-S", "-c", code], cwd="site", text=True
    )


def test_covariates_of_each_sensor_and_of_the_whole_network_are_served():
    values, random = daily_pattern(), np.random.default_rng(0)
    values[-3:] = np.nan
    network = network_of(
        values,
        rain=("past", random.random(values.shape)),
        price=("known", random.random(len(values))),
    )
    wide = network.dataset["value"].to_pandas().assign(price=network.dataset["price"].to_pandas())
    for data in (network, stgnn.read(wide, known="price")):
        model = fit(data, "ridge")
        assert_same(Service(model.fitted).predict(long_table(data)), model.forecast(data))
