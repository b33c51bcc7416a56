import json
import shutil
import signal
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.jobs.pipeline import run
from stgnn.jobs.pipeline_file import PACKAGED
from tests.tracking import helpers
from tests.tracking.helpers import NETWORK, free_port

READINGS = NETWORK.dataset["value"].to_pandas()
TRAIN = "train: {model: ridge, horizon: 3, max_steps: 1, test_from: 2024-03-20}\n"
FEED = "ingest: {readings: incoming, append: true}\n"


def write(text, path="p.yaml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def statuses(pipeline="p.yaml", **options):
    return {name: outcome.status for name, outcome in run(pipeline, **options).items()}


def done(pipeline="p.yaml", **options):
    found = statuses(pipeline, **options)
    assert set(found.values()) <= {"done", "skipped"}
    return [name for name, status in found.items() if status == "done"]


def deliver(name, readings):
    write(readings.to_csv(), f"incoming/{name}.csv")


@pytest.fixture
def no_tracking(monkeypatch):
    """MLflow takes seconds to make a store."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "none://")


def test_only_the_stages_whose_inputs_changed_run_again(no_tracking):
    later = "backtest:\nforecast: {out: next.csv}\nbatch: {out: all, every: 24}\n"
    write(text := "ingest: {readings: '*.txt'}\n" + TRAIN + later)
    READINGS.to_csv("a.txt")
    everything = ["ingest", "train", "backtest", "forecast", "batch"]
    assert done() == everything
    READINGS.to_csv("a.txt")
    assert done() == []
    assert run("p.yaml")["backtest"].facts["mae"] == (
        stgnn.Forecaster.load("model").backtest("network").mae
    )
    Path("next.csv").unlink()
    assert done() == ["forecast"]
    write(text.replace("horizon: 3", "horizon: 4"))
    assert done() == everything[1:]
    (READINGS + 1).to_csv("a.txt")
    assert done() == everything
    assert done(only=["backtest"], force=True) == ["backtest"]


def test_paths_start_from_the_file_and_a_moved_folder_stays_up_to_date(no_tracking):
    write("ingest: {readings: a.csv}\n" + TRAIN, "job/p.yaml")
    READINGS.to_csv("job/a.csv")
    assert done("job/p.yaml") == ["ingest", "train"]
    assert list(Path().iterdir()) == [Path("job")]
    shutil.move("job", "elsewhere")
    assert done("elsewhere/p.yaml") == []


def test_a_pipeline_does_not_take_the_model_of_another_for_its_own(no_tracking):
    stgnn.save(NETWORK, "network")
    assert done(write(TRAIN)) == done(write(TRAIN.replace("ridge", "last-value"), "q.yaml"))
    assert done() == ["train"]


def test_a_feed_reads_new_files_only_and_a_bad_one_holds_up_no_other():
    write(FEED)
    deliver("history", READINGS[:-3])
    run("p.yaml")
    deliver("march/a", READINGS[-3:-1])
    write("time,s000\nsoon,1\n", "incoming/bad.csv")
    deliver("b", READINGS[-2:] + 1)
    outcome = run("p.yaml")["ingest"]
    assert outcome.facts["files"] == 2
    assert ["bad.csv" in alert for alert in outcome.alerts] == [True]
    assert "bad.csv" in helpers.run("run p.yaml", code=3).stderr
    for name in ("b", "bad", "march/a", "history"):
        Path(f"incoming/{name}.csv").unlink()
        assert done() == ["ingest"]
    stored = stgnn.read("network").dataset["value"].to_numpy()
    np.testing.assert_allclose(stored, pd.concat([READINGS[:-2], READINGS[-2:] + 1]))


def test_a_failed_training_stops_its_backtest_but_not_the_forecast(no_tracking):
    deliver("history", READINGS[:-1])
    rest = "backtest:\nforecast: {out: next.csv}\n"
    run(write(FEED + TRAIN + rest))
    deliver("new", READINGS[-1:])
    write(FEED + TRAIN.replace("horizon: 3", "horizon: 900") + rest)
    result = helpers.run("run p.yaml --json", code=2)
    stages = json.loads(result.stdout)["stages"]
    assert [it["status"] for it in stages.values()] == ["done", "failed", "blocked", "done"]
    assert "Error in train: Too little history" in result.stderr
    assert pd.read_csv("next.csv")["issue_time"][0] == str(READINGS.index[-1])


def test_a_run_forecasts_while_another_is_training(no_tracking):
    stgnn.save(NETWORK, "network")
    run(write(TRAIN))
    write(TRAIN + "forecast: {out: next.csv}")
    meanwhile = {}

    @contextmanager
    def second_run():
        meanwhile.update(statuses())
        yield lambda _: None

    run("p.yaml", only=["train"], force=True, progress=second_run)
    assert meanwhile == {"train": "busy", "forecast": "done"}


def test_an_interrupted_training_is_not_registered_and_is_done_again(no_tracking):
    stgnn.save(NETWORK, "network")
    write("train: {model: stid, horizon: 3, max_steps: 9, every: 99}\nregister: flow")
    assert done(only=["train"]) == ["train"]

    def ctrl_c(progress):
        if progress.step == 2:
            signal.raise_signal(signal.SIGINT)

    shutil.rmtree("model")
    with pytest.raises(KeyboardInterrupt):
        run("p.yaml", progress=lambda: nullcontext(ctrl_c))
    assert "interrupted" in run("p.yaml", skip=["train"])["register"].alerts[0]
    assert done(only=["train"]) == ["train"]
    assert done(only=["train"]) == []


def test_a_mistaken_name_is_answered_with_the_right_ones():
    assert "scheduled" in helpers.run("run nowhere.yaml", code=2).stderr
    assert 'mean "train"' in helpers.run("run demo --skip trian", code=2).stderr
    assert list(Path().iterdir()) == []


@pytest.mark.slow
def test_the_demo_runs_every_stage_in_any_folder_and_outlasts_its_store(monkeypatch):
    installed = set(PACKAGED.iterdir())
    assert done("demo", only=["ingest"]) == ["ingest"]
    write(helpers.run("run demo --print").stdout.replace("time_limit: 60", "model: last-value"))
    assert done() == ["train", "backtest", "register", "forecast", "batch", "report"]
    assert set(PACKAGED.iterdir()) == installed
    assert set(pd.read_parquet("demo/december")["model_version"]) == {"models:/footfall/1"}
    assert len(list(Path("mlartifacts").glob("*/artifacts/report.html"))) == 1
    assert len(stgnn.versions()) == 1

    expected = Path("demo/forecast.csv").read_bytes()
    shutil.rmtree("demo/model")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    assert done(only=["forecast"], force=True) == ["forecast"]
    assert Path("demo/forecast.csv").read_bytes() == expected


def test_a_benchmark_protocol_reads_its_files_and_scores_the_last_fifth(no_tracking):
    np.savez("PEMS08.npz", data=np.random.default_rng(0).integers(0, 300, (17_856, 2, 3)))
    write("from,to,cost\n0,1,310.6\n", "PEMS08.csv")
    text = (PACKAGED / "pems08.yaml").read_text().replace("time_limit: 86400", "max_steps: 1")
    scores = run(write(text.replace("graph-wavenet", "last-value")))["backtest"].facts
    assert scores["issues"] + 11 == pytest.approx(17_856 / 5, abs=1)
    assert list(scores["variables"]) == ["flow"]
