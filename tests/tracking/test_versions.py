import json
from pathlib import Path

import pytest

import stgnn
from stgnn.api.versions import promote, register, versions
from stgnn.tracking import history
from tests.tracking.helpers import NETWORK, TRAIN, run, train

pytestmark = pytest.mark.usefixtures("workspace")
LATER = 24 * 21


def champion():
    return stgnn.Forecaster.load("models:/flow@champion").origin.version


def test_every_kind_of_uri_gives_the_model_of_the_folder():
    saved = stgnn.Forecaster.load("first")
    run_id = saved.find_run()
    for uri in (
        "models:/flow@champion",
        "models:/flow/1",
        "models:/flow/latest",
        f"runs:/{run_id}",
    ):
        loaded = stgnn.Forecaster.load(uri)
        assert loaded.forecast(NETWORK).equals(saved.forecast(NETWORK))
        assert loaded.run_id == run_id


@pytest.mark.parametrize("line", ["inspect {}", "forecast {} network", "backtest {} network"])
def test_commands_take_a_uri_for_a_folder(line):
    by_uri = run(line.format("models:/flow@champion")).stdout
    assert by_uri.removeprefix("models:/flow/1\n") == run(line.format("first")).stdout


def test_a_better_model_takes_the_alias_and_a_worse_one_does_not():
    better = train(steps=LATER, register="flow")
    assert (better.registration.version, better.registration.champion) == (2, True)
    worse = train("last-value", steps=NETWORK.steps, register="flow")
    assert (worse.registration.version, worse.registration.champion) == (3, False)
    table = versions("flow").set_index("version")
    assert table["aliases"].tolist() == [[], ["champion"], []]
    assert (table["challenge_mae"] < table["champion_mae"]).tolist() == [False, True, False]


def test_a_win_over_a_champion_that_has_since_been_replaced_does_not_count():
    train("seasonal-naive", out="second")
    register("second", "flow")
    assert champion() == 1
    model = stgnn.Forecaster("stid", horizon=3).fit(
        NETWORK, max_steps=20, register="flow", listeners=[lambda _: promote("flow", 2)]
    )
    assert model.inspect()["challenge"]["won"]
    assert "not version 2" in model.registration.reason
    assert champion() == 2


def test_registering_again_makes_no_version_and_does_not_undo_a_rollback():
    train(steps=LATER, out="second", register="flow")
    run("models flow --promote 1")
    assert register("second", "flow").version == 2
    assert (champion(), len(versions())) == (1, 2)


def test_a_model_that_was_never_logged_can_be_added():
    model = train(out="second", track=False)
    assert "It is the champion" in run("models other --add second").stdout
    assert (
        stgnn.Forecaster.load("models:/other/1").forecast(NETWORK).equals(model.forecast(NETWORK))
    )


def test_models_lists_versions_and_moves_aliases():
    answer = run(f"{TRAIN} --json")
    facts = json.loads(answer.stdout)
    assert facts["registered"]["version"] == 2
    text = run("models flow --promote 1 --alias fallback").stdout
    assert "fallback" in text
    assert f"{facts['held_out']['mae']:.4g}" in text
    listed = json.loads(run("models --json").stdout)["versions"]
    assert [it["aliases"] for it in listed] == [["fallback"], ["champion"]]


def test_versions_are_compared_on_readings_that_none_has_learned_from():
    newer = train(steps=LATER, register="flow")
    rows = json.loads(run("models flow --compare network --version 1 --version 2 --json").stdout)
    assert {row["from"] for row in rows["versions"]} == {NETWORK.grid.label(LATER)}
    assert [row["mae"] for row in rows["versions"]] == [
        model.backtest(NETWORK, start=NETWORK.grid.label(LATER)).mae
        for model in (stgnn.Forecaster.load("first"), newer)
    ]
    train(steps=NETWORK.steps, register="flow")
    assert "fair comparison" in run("models flow --compare network", code=2).stderr


def test_a_file_reaches_the_run_of_a_folder_that_is_loaded_later():
    trained = train(out="second")
    Path("report.html").write_text("<p>Hello")
    assert history.log_file(stgnn.Forecaster.load("second").find_run(), Path("report.html"))
    assert Path("mlartifacts", trained.run_id, "artifacts", "report.html").exists()
    newest = history.runs().iloc[0]
    assert (newest["run_id"], newest["test_mae"]) == (trained.run_id, trained.fitted.held_out.mae)
    assert history.curves(trained.run_id).query("metric == 'test_mae_by_step'")["step"].size == 3


def test_logging_leaves_no_trace_in_the_model_folder():
    train("last-value", out="second", track=False)
    assert Path("second/stgnn.json").read_bytes() == Path("first/stgnn.json").read_bytes()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("inspect models:/flwo@champion", 'Did you mean "flow"'),
        ("inspect models:/flow@champoin", 'Did you mean "champion"'),
        ("inspect models:/flow/2", "no version 2"),
        ("inspect models:/flow", "models:/NAME@champion"),
        ("inspect runs:/0123/model", 'no run "0123"'),
        ("models flow --promote 99999999999999999999", "no version"),
        ("models flow --promote 1 --alias latest", "cannot be an alias"),
        ("models flow --alias staging", "goes with --promote"),
        ("models --promote 1", "Name the registered model"),
        ("models flow --add network", "holds a network"),
        ("train network --out second --register it's", "cannot name"),
        ("train network --out models:/flow", "--register"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_version(line, cause):
    before = versions()
    assert cause in run(line, code=2).stderr
    assert versions().equals(before)
