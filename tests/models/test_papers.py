"""The paper presets against published sizes, and each model's own options."""

import numpy as np
import pytest

import stgnn
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.request import Limits, Request
from stgnn.forecasting.workbench import Workbench
from tests.synthetic import chain, daily_pattern, edge_list, fit, inner, network_of


@pytest.fixture(scope="module")
def like_metr_la():
    """207 sensors and 1,515 links."""
    pairs = [(n, (n + hop) % 207) for hop in range(1, 9) for n in range(207)][:1515]
    return network_of(daily_pattern(24 * 35, 207), edge_list(pairs))


@pytest.mark.parametrize(
    ("name", "given", "count"),
    [
        ("dcrnn", {}, 372_352),
        ("gcrn", {"cell": "gru"}, 223_745),
        ("gcrn", {}, 298_305),
        ("stgcn", {}, 231_244),
        ("st-gcn", {}, 302_172),
        ("astgcn", {"days": 0, "weeks": 0, "window": 12}, 237_731),
        ("astgcn", {}, 722_421),
        ("stid", {}, 117_868 - (288 - 24) * 32),
        # The eight skip connections are summed, so they share one bias.
        ("graph-wavenet", {}, 293_688 - 7 * 256),
    ],
)
def test_a_paper_preset_has_the_published_size(like_metr_la, name, given, count):
    changes = {key: value for key, value in given.items() if key != "window"}
    request = Request(
        model=name, preset="paper", horizon=12, window=given.get("window"), changes=changes
    )
    plan = Plan.make(like_metr_la, request, Limits(), None, None)
    assert Workbench(like_metr_la, plan).untrained(name, plan.settings).model.size == count


@pytest.mark.parametrize(
    ("adjacency", "hears_edges", "hears_strangers"),
    [("both", True, True), ("given", True, False), ("learned", False, True)],
)
def test_graph_wavenet_takes_either_adjacency_or_both(adjacency, hears_edges, hears_strangers):
    values = daily_pattern()
    model = fit(network_of(values, chain(4)), adjacency=adjacency)
    usual, rewired, shaken = (
        model.forecast(network_of(*data)).query("sensor_id == 's001'")["forecast"]
        for data in [(values, chain(4)), (values, chain(2)), (values * [1, 1, 1, 1, 3], chain(4))]
    )
    assert (not usual.equals(rewired), not usual.equals(shaken)) == (hears_edges, hears_strangers)


def test_the_learned_graph_is_an_edge_list_whose_weights_sum_to_one_at_each_target():
    network = network_of(daily_pattern(), chain(5))
    edges = fit(network).learned_graph()
    assert edges.groupby("target")["weight"].sum().tolist() == pytest.approx([1] * 5)
    with pytest.raises(stgnn.StgnnError, match="learned no graph"):
        fit(network, "stgcn").learned_graph()


def test_astgcn_drops_a_branch_that_the_history_is_too_short_for_and_says_so(caplog):
    model = inner(fit(network_of(daily_pattern(24 * 9), chain(5)), "astgcn", steps=1))
    assert len(model.periodic) == 1
    assert "drops its weekly branch" in caplog.text
    assert "daily" not in caplog.text


def test_a_model_that_cannot_fit_in_memory_is_refused_with_an_estimate():
    network = network_of(np.ones((60, 40_000)), chain(9))
    with pytest.raises(stgnn.StgnnError, match=r"about [\d,]+ GB .* 40,000 sensors.*Lower --win"):
        fit(network, "astgcn", preset="paper", batch_size=64)
