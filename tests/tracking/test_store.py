import shutil
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path

import requests

import stgnn
from stgnn.api.versions import register, versions
from stgnn.tracking import history
from tests.tracking.helpers import NETWORK, TRAIN, free_port, mlflow_process, run, train


def test_reading_makes_no_store():
    assert history.runs().empty
    assert "No model is registered" in run("models").stdout
    assert "no MLflow store" in run("inspect models:/flow@champion", code=2).stderr
    assert list(Path().iterdir()) == []
    assert train(out="model", track=False).find_run() is None
    assert list(Path().iterdir()) == [Path("model")]


def test_a_moved_store_keeps_its_models_and_leaves_the_old_place_alone(workspace, tmp_path_factory):
    expected = stgnn.Forecaster.load("models:/flow/1").forecast(NETWORK)
    moved = tmp_path_factory.mktemp("new place %20 é")
    for path in workspace.iterdir():
        shutil.move(path, moved)
    with chdir(moved):
        assert stgnn.Forecaster.load("models:/flow/1").forecast(NETWORK).equals(expected)
        assert (moved / "mlartifacts" / train().run_id).is_dir()
    assert list(workspace.iterdir()) == []


def test_a_store_is_reached_from_another_folder_by_its_uri(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace / 'mlflow.db'}")
    with chdir("network"):
        assert (workspace / "mlartifacts" / train(register="flow").run_id).is_dir()


def test_a_server_that_is_down_costs_only_the_log(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    notes = run(TRAIN, code=3).stderr
    assert "not logged" in notes
    assert "stgnn models flow --add second" in notes
    assert "MLflow" not in run("forecast second network").stderr
    assert "could not be fetched" in run("forecast models:/flow@champion network", code=2).stderr
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert register("second", "flow").reason == "it was not tested against version 1."


def test_a_locked_store_costs_only_the_log(workspace, caplog):
    with closing(sqlite3.connect("mlflow.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        train(out="second")
        assert "not logged to MLflow: database is locked" in caplog.text
        run("forecast second network")
    assert register("second", "flow").version == 2


def test_a_model_that_cannot_be_uploaded_is_saved_and_is_no_version(workspace, caplog):
    def spoil(_):
        if Path("mlartifacts").is_dir():
            shutil.move("mlartifacts", "gone")
            Path("mlartifacts").touch()

    model = train("stid", out="second", register="flow", listeners=[spoil])
    assert "the model were not logged" in caplog.text
    assert (model.registration, len(versions())) == (None, 1)
    assert stgnn.Forecaster.load("second").forecast(NETWORK).equals(model.forecast(NETWORK))


def test_the_curves_can_be_watched_during_training(workspace, monkeypatch):
    monkeypatch.setattr("stgnn.tracking.runs.CURVE_SECONDS", 0)
    seen = []
    model = train("stid", listeners=[lambda _: seen.append(history.runs().iloc[0])])
    assert seen[-1]["status"] == "RUNNING"
    assert seen[-1]["validation_mae"] > 0
    assert not history.curves(model.run_id).duplicated(["metric", "step", "value"]).any()


def test_two_first_runs_at_once_both_succeed():
    stgnn.save(NETWORK, "network")
    command = [sys.executable, "-m", "stgnn", *TRAIN.split()]
    both = [subprocess.Popen([*command, "--out", out], stderr=subprocess.PIPE) for out in "ab"]
    notes = [process.communicate()[1] for process in both]
    assert [process.returncode for process in both] == [0, 0], notes
    assert versions()["aliases"].tolist() == [["champion"], []]
    assert history.runs()["status"].tolist() == ["FINISHED"] * 2


def test_a_forecast_from_a_folder_never_imports_mlflow(workspace):
    code = "import stgnn, sys; stgnn.Forecaster.load('first').forecast('network');"
    subprocess.run([sys.executable, "-c", code + "assert 'mlflow' not in sys.modules"], check=True)


def test_a_server_holds_the_runs_versions_and_files(workspace, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("server")
    arguments = ["server", "--backend-store-uri", f"sqlite:///{home}/server.db", "--workers", "1"]
    with mlflow_process(arguments, home) as address, chdir(tmp_path_factory.mktemp("client")):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert register(workspace / "first", "flow").champion
        model = train(steps=24 * 21, register="flow")
        fetched = stgnn.Forecaster.load("models:/flow@champion")
        assert fetched.origin.uri == "models:/flow/2"
        assert fetched.forecast(NETWORK).equals(model.forecast(NETWORK))
        run("models flow --promote 1")
        assert versions()["aliases"].tolist() == [["champion"], []]
        shown = {"name": "flow", "version": 2, "path": "MLmodel"}
        assert "history_steps" in requests.get(f"{address}/model-versions/get-artifact", shown).text
        assert list(Path().iterdir()) == []
