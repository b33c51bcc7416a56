import itertools
from dataclasses import replace

import numpy as np
import pytest

import stgnn
from tests.synthetic import chain, daily_pattern, edge_list, fit, network_of, same_tensors

NETWORK = network_of(daily_pattern(), chain(5))


@pytest.fixture(scope="module")
def model():
    return fit(NETWORK, "auto", steps=120, test_from="2024-03-22")


def test_auto_is_the_default_and_never_validates_worse_than_any_candidate(model):
    facts = model.inspect()
    board = {row["model"]: row for row in facts["leaderboard"]}
    assert stgnn.Forecaster().request.model == "auto"
    assert {"last-value", "seasonal-profile", "ridge", "boosted-trees", "stid"} < set(board)
    assert any("final" in name for name in board)
    assert facts["validation_mae"] <= min(row["validation_mae"] for row in board.values())
    assert sum(member["weight"] for member in facts["members"]) == pytest.approx(1)
    assert sum(row["steps"] for row in board.values()) <= 120


def test_a_blend_is_one_folder_and_the_weighted_sum_of_its_members(model):
    model.save("model")
    loaded = stgnn.Forecaster.load("model")
    fitted, total = loaded.fitted, 0
    assert len(fitted.members) > 1
    assert loaded.forecast(NETWORK).equals(model.forecast(NETWORK))
    for member in fitted.members:
        loaded._fitted = replace(fitted, members=(replace(member, weight=1),))
        total += member.weight * loaded.forecast(NETWORK)["forecast"]
    assert total.tolist() == pytest.approx(model.forecast(NETWORK)["forecast"].tolist())


def test_auto_repeats_exactly_with_max_steps(model):
    again = fit(NETWORK, "auto", steps=120, test_from="2024-03-22")
    for one, other in zip(model.fitted.members, again.fitted.members, strict=True):
        assert same_tensors(one.model.tensors(), other.model.tensors())
    assert again.forecast(NETWORK).equals(model.forecast(NETWORK))


def test_a_baseline_wins_where_nothing_beats_it():
    week = np.random.default_rng(0).random((168, 5))
    model = fit(network_of(np.tile(week, (5, 1)), chain(5)), "auto", steps=20)
    assert [member["model"][:8] for member in model.inspect()["members"]] == ["seasonal"]


def test_auto_says_that_the_graph_helped_where_a_neighbour_knows_the_future():
    values = np.random.default_rng(0).normal(10, 1, (600, 6))
    values[1:, 3:] = values[:-1, :3]
    network = network_of(values, edge_list([(0, 3), (1, 4), (2, 5)]))
    events = []

    model = stgnn.Forecaster(horizon=1, window=4, rate=0.01, batch_size=32, dropout=0)
    facts = model.fit(network, max_steps=900, track=False, listeners=[events.append]).inspect()
    assert facts["graph_verdict"].startswith("The graph helped")
    assert facts["graph_gain"] > 0.1
    assert "graph-wavenet, final 1" in {event.stage for event in events}


def test_auto_keeps_to_its_time_limit(monkeypatch):
    clock = itertools.count(1000, 0.1)
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    board = (
        stgnn.Forecaster(horizon=3)
        .fit(NETWORK, time_limit=80, track=False)
        .inspect()["leaderboard"]
    )
    assert 1060 < next(clock) < 1080
    assert len(board) >= 9


def test_the_paper_preset_without_a_model_is_graph_wavenets():
    assert stgnn.Forecaster(preset="paper").request.model == "graph-wavenet"


def test_trials_too_short_to_learn_give_no_verdict_on_the_graph():
    facts = fit(NETWORK, "auto", steps=20).inspect()
    assert "too short to tell" in facts["graph_verdict"]
    assert "graph_gain" not in facts
