import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import stgnn
from stgnn.cli.app import app
from tests.synthetic import chain, daily_pattern, fit, network_of

ROOT = Path(__file__).parents[2]
IDS = {"s000": "007", "s001": "NA", "s002": "[red]x", "s003": ":smile:", "s004": "a,b"}


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def fresh_process(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(autouse=True)
def _files_and_network():
    readings = network_of(daily_pattern()).dataset["value"].to_pandas().rename(columns=IDS)
    readings.to_csv("readings.csv")
    chain(5).replace(IDS).to_csv("edges.csv", index=False)
    run("ingest readings.csv --edges edges.csv --timezone Asia/Tokyo --out network")


@pytest.fixture
def model():
    model = fit(stgnn.read("network"), test_from="2024-03-22")
    model.save("model")
    return model


def test_training_says_what_it_picked_and_is_an_mlflow_run():
    result = run("train network --out model --model stgcn --max-steps 40 --set channels=8 --json")
    facts = json.loads(result.stdout)
    assert "Window 16 and horizon 24" in result.stderr
    assert "left, validation MAE" in result.stderr

    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    logged = client.get_run(facts["run_id"])
    assert logged.info.status == "FINISHED"
    assert logged.data.params["channels"] == "8"
    assert logged.data.metrics["test_mae"] == facts["held_out"]["mae"]
    assert len(logged.data.tags["data_fingerprint"]) == 16
    assert len(client.get_metric_history(facts["run_id"], "validation_mae")) > 1
    copy = stgnn.Forecaster.load(client.download_artifacts(facts["run_id"], "model"))
    assert copy.forecast("network").equals(stgnn.Forecaster.load("model").forecast("network"))


def test_a_broken_tracking_store_does_not_cost_the_model():
    Path("mlflow.db").write_text("not a database")
    assert "not logged" in run("train network --out model --max-steps 2").stderr
    assert "graph-wavenet" in run("inspect model").stdout


def test_a_fresh_process_forecasts_from_the_model_and_a_raw_file_alone(model):
    expected = model.forecast("network")
    done = fresh_process(ROOT / "cli.py", "forecast", "model", "readings.csv", "--out", "out.csv")
    assert done.returncode == 0, done.stderr
    table = pd.read_csv("out.csv", dtype={"sensor_id": str}, keep_default_na=False)
    assert table["sensor_id"].unique().tolist() == sorted(IDS.values())
    assert table["valid_time"][0].replace("T", " ") == "2024-03-25 00:00:00+09:00"
    assert table["forecast"].tolist() == pytest.approx(expected["forecast"].tolist())
    assert not Path("mlflow.db").exists()


def test_a_forecast_prints_ids_verbatim_and_comes_as_json_or_netcdf(model):
    assert all(name in run("forecast model network").stdout for name in IDS.values())
    answer = json.loads(run("forecast model network --at 2024-03-23T05:00 --json").stdout)
    assert answer["forecasts"][0]["valid_time"] == "2024-03-23T06:00:00+09:00"
    run("forecast model network --out out.nc")
    with xr.open_dataset("out.nc") as written:
        assert float(written["forecast"].sum()) == pytest.approx(
            model.forecast("network")["forecast"].sum()
        )


def test_a_backtest_prints_each_step_and_the_baselines(model):
    scores, text = (
        json.loads(run("backtest model network --json").stdout),
        run("backtest model network").stdout,
    )
    assert scores == model.backtest("network").to_json()
    for figure in (scores, *scores["by_step"], *scores["baselines"].values()):
        assert f"{figure['mae']:.4g}" in text
    assert scores["verdicts"][0] in text


def test_the_learned_graph_exports_as_edges_that_ingest_takes(model):
    run("export model --out learned.csv --neighbours 2")
    run("ingest readings.csv --edges learned.csv --out relinked")
    assert stgnn.read("relinked").graph().in_degrees().tolist() == [2] * 5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nowhere --out model", "nowhere"),
        ("train network --out model --horizon 900", "Too little history"),
        ("train network --out model --horizon 0", "horizon cannot be 0"),
        ("train network --out model --test-from 2020-01-01", "Too little history"),
        ("train network --out model --test-from soon", "is not a time"),
        (
            "train network --out model --validation-from 2024-03-20 --test-from 2024-03-10",
            "earlier",
        ),
        ("train network --out model --max-steps 9 --set rate=1e30", "not finite"),
        ("train network --out model --model graph-wavnet", 'Did you mean "graph-wavenet"'),
        ("train network --out model --spatial gta", "no spatial block"),
        ("train network --out model --set chanels=8", 'Did you mean "channels"'),
        ("train network --out model --set channels", "KEY=VALUE"),
        ("train network --out model --time-limit -1", "time_limit cannot be"),
        ("train network --out network", "holds a network"),
        ("train network --out readings.csv/model", "cannot be made"),
        ("compare network --set folds=2", "Use --folds"),
        ("train network --out .", "did not write"),
        ("train network --out readings.csv", "is a file"),
        ("ingest readings.csv --out model", "holds a model"),
        ("ingest nowhere.csv --out network", "nowhere.csv"),
        ("ingest edges.csv --out network", "time"),
        ("forecast network model", "holds a network"),
        ("forecast model network --out out.txt", ".csv"),
        ("forecast model readings.csv --out readings.csv", "would be lost"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_nothing(model, line, cause):
    before = contents("model"), contents("network"), Path("readings.csv").read_bytes()
    result = run(line, code=2)
    assert cause in result.stderr.rpartition("Error: ")[2]
    assert (contents("model"), contents("network"), Path("readings.csv").read_bytes()) == before


def test_the_doctor_names_a_broken_dgl_and_a_damaged_store():
    Path("mlflow.db").write_text("not a database")
    Path("dgl.py").write_text("raise ImportError('libdgl.so is absent')")
    done = fresh_process("-m", "stgnn", "doctor", "--json", PYTHONPATH=str(Path.cwd()))
    checks = json.loads(done.stdout)["checks"]
    assert done.returncode == 1
    assert [name for name, check in checks.items() if not check["ok"]] == ["dgl", "store"]
    assert "not a database" in checks["store"]["detail"]
    assert "libdgl.so is absent" in checks["dgl"]["detail"]


def test_help_imports_nothing_heavy():
    done = fresh_process("-c", "import sys, stgnn.cli.app; print(*sys.modules)")
    assert "typer" in done.stdout.split()
    assert not {"torch", "pandas", "mlflow", "numpy"} & set(done.stdout.split())


def test_help_is_whole_and_grouped_and_names_no_python_type():
    assert "opens offline." in run("--help").stdout
    text = run("ingest --help").stdout
    assert "ingest [OPTIONS] READINGS...\n" in text
    assert text.index("--sensor-from RULE") < text.index("\nTime:\n") < text.index("--timezone")
    assert "Path" not in text


def test_the_demo_scores_and_forecasts_the_sample():
    text = run("demo --time-limit 1").stdout
    assert "seasonal-naive" in text
    assert "Queen Street" in text
    assert len(pd.read_csv("demo/forecast.csv")) == 21 * 24
