import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import stgnn
from stgnn.graphs.recipe import GraphRecipe
from tests.reports.helpers import NAMES, awkward_network, run
from tests.structure.helpers import cliques, linked
from tests.synthetic import daily_pattern, fit, network_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("graph"), awkward_network()
    stgnn.save(network, folder / "small")
    fit(network, "last-value", test_from="2024-03-24").save(folder / "model")
    stgnn.save(linked(cliques(6, 6)[1:], 13), folder / "groups")
    return folder


def test_the_bare_command_answers_all_four_questions(folder):
    printed = run("graph", folder / "groups").stdout
    assert printed.count("\nWhich ") == 4
    assert re.search(r"Missing\n.*\n.*\ns000 +s001 ", printed)


def test_a_graph_too_small_for_one_question_answers_the_others(folder):
    answers = json.loads(
        run("graph", folder / "small", "--model", folder / "model", "--json").stdout
    )
    assert "at least 10 linked pairs" in answers["links"]["unanswered"]
    rows = pd.DataFrame(answers["importance"]["table"])
    assert sorted(rows["sensor_id"]) == sorted(NAMES * 2)
    assert (rows["others_mae_rise"].abs() < 1e-9).all()


def test_a_graph_that_is_rebuilt_is_shown_with_its_time():
    recipe = GraphRecipe(builder="correlation", rebuild_every=24)
    stgnn.save(network := network_of(daily_pattern(100), recipe=recipe), "rebuilt")
    printed = run("graph", "rebuilt", "--ask", "communities").stdout
    assert f"links at {network.grid.label(99)}." in printed


@pytest.mark.parametrize("question", ["importance", "communities", "embeddings"])
def test_a_table_is_written_with_its_ids_verbatim(folder, question):
    run("graph", folder / "small", "--ask", question, "--out", "table.csv")
    assert sorted(pd.read_csv("table.csv", dtype=str)["sensor_id"]) == NAMES


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--out table.csv", "Choose it with --ask"),
        ("--method gae", "--method needs --ask"),
        ("--ask links --method jacard --out table.csv", 'Did you mean "jaccard"?'),
        ("--ask embeddings --method jaccard", "no embedding method"),
        ("--dimensions 0", "dimensions cannot be 0"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(folder, tmp_path, words, message):
    assert message in run("graph", folder / "groups", *words.split(), code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_forecasts_and_scores_are_shown_by_community(folder):
    given = folder / "model", folder / "small", "--by", "community"
    assert "Mean forecast of each community" in run("forecast", *given).stdout
    assert "community" in run("backtest", *given).stdout
    scores = json.loads(run("backtest", *given, "--json").stdout)
    assert sum(row["scored"] for row in scores["by_community"]) == scores["scored"]


@pytest.mark.slow
def test_questions_that_need_no_torch_do_not_import_it(folder):
    script = f"""import stgnn, sys, stgnn.reports.digests
graph = stgnn.graph({str(folder / "groups")!r})
graph.importance(), graph.communities(), graph.links("jaccard").table
sys.exit("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
