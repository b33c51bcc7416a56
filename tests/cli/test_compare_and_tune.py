import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import stgnn
from stgnn.cli.app import app
from tests.synthetic import chain, daily_pattern, fit, network_of, values_of, with_values

NETWORK = network_of(daily_pattern(), chain(5))
QUICK = {"horizon": 3, "test_from": "2024-03-21", "track": False}


def run(line):
    stgnn.save(NETWORK, "network")
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_compare_runs_each_block_and_the_twin_on_rolling_folds():
    result = stgnn.compare(
        NETWORK, ["stgcn", "last-value"], blocks=["gcn"], folds=2, max_steps=3, **QUICK
    )
    runs, summary = result.runs, result.summary.set_index(["model", "spatial"])
    assert set(summary.index) == {("stgcn", "gcn"), ("stgcn", "none"), ("last-value", "none")}
    assert runs.groupby(["from", "to"]).size().to_dict() == {
        ("2024-03-21 00:00:00", "2024-03-22 23:00:00"): 6,
        ("2024-03-23 00:00:00", "2024-03-24 23:00:00"): 6,
    }
    with_graph, twin = summary.loc["stgcn", "gcn"], summary.loc["stgcn", "none"]
    assert with_graph["graph_gain"] == pytest.approx(1 - with_graph["mae"] / twin["mae"])
    assert with_graph["spread"] > 0 == summary.loc["last-value", "none"]["spread"]


def test_a_fold_is_fitted_to_its_own_past_only():
    values = values_of(NETWORK)
    values[24 * 22 :] *= 9
    usual, changed = (
        stgnn.compare(network, ["ridge"], twin=False, seeds=1, folds=2, max_steps=3, **QUICK).runs[
            "mae"
        ]
        for network in (NETWORK, with_values(NETWORK, values))
    )
    assert (usual == changed).tolist() == [True, False]
    assert (
        usual[1]
        != fit(NETWORK, "ridge", test_from="2024-03-21").backtest(NETWORK, start="2024-03-23").mae
    )


def test_compare_prints_a_table():
    text = run("compare network --model ridge --model seasonal-naive --seeds 1 --max-steps 2")
    assert "graph gain" in text
    assert text.count("ridge") == 2


def test_tune_prunes_nests_its_runs_and_trains_the_best():
    answer = json.loads(
        run("tune network --out model --model stid --trials 8 --max-steps 40 --horizon 3 --json")
    )
    trials = pd.DataFrame(answer["trials"])
    assert set(trials["state"]) == {"complete", "pruned"}
    assert trials["rate"][0] == 0.004
    best = trials.loc[trials.query("state == 'complete'")["validation_mae"].idxmin()]
    assert (
        stgnn.Forecaster.load("model").inspect()["members"][0]["settings"]["rate"] == best["rate"]
    )

    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    experiment = client.get_run(answer["run_id"]).info.experiment_id
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{answer['run_id']}'")
    assert sorted(child.info.status == "KILLED" for child in children) == sorted(
        trials["state"] == "pruned"
    )


def test_a_paper_preset_is_searched_only_where_the_ranges_suit_it():
    tuning = stgnn.tune(
        NETWORK, "dcrnn", preset="paper", trials=2, max_steps=1, channels=np.int64(4), **QUICK
    )
    assert "rate" in tuning.best
    assert not {"weight_decay", "channels"} & set(tuning.best)


def test_the_search_never_sees_the_test_period():
    values = values_of(NETWORK)
    values[24 * 20 :] *= 1000
    usual, changed = (
        stgnn.tune(network, "ridge", trials=3, max_steps=1, **QUICK).trials
        for network in (NETWORK, with_values(NETWORK, values))
    )
    assert usual.equals(changed)
    assert usual["validation_mae"].nunique() == 3
