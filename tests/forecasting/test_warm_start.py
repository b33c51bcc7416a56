from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch

import stgnn
from stgnn.forecasting.fitting import fit as carry_out
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.request import Limits, Request
from stgnn.training.budget import Budget
from stgnn.training.stage import Setup
from tests.synthetic import ARCHITECTURES, chain, daily_pattern, edge_list, fit, inner, network_of

NETWORK = network_of(daily_pattern(24 * 30, sensors=6), chain(6))


def only(sensors, steps=None):
    return replace(NETWORK, dataset=NETWORK.dataset.isel(sensor=sensors)).before(steps or 10**6)


EARLIER, LATER = only([0, 1, 2, 3, 4], 600), only([1, 2, 3, 4, 5])


def warm(parent, network, steps=1, test_from=None, **options):
    return stgnn.Forecaster(**options).fit(
        network, start_from=parent, max_steps=steps, test_from=test_from, track=False
    )


@pytest.fixture(scope="module")
def parent():
    return fit(EARLIER, steps=150)


@pytest.mark.parametrize("model", [*ARCHITECTURES, "stid", "auto"])
def test_with_no_rate_a_warm_start_keeps_the_weights_of_its_parent(model):
    network = only([0, 1, 2, 3, 4])
    old = fit(EARLIER, model, steps=8)
    new = warm(old, network, rate=1e-12)
    assert [it["model"] for it in new.inspect()["members"]] == [
        it.name for it in old.fitted.members
    ]
    for before, after in zip(old.fitted.members, new.fitted.members, strict=True):
        if isinstance(before.model, torch.nn.Module):
            weights = (dict(it.model.named_parameters()) for it in (before, after))
            torch.testing.assert_close(*weights)


def test_each_sensor_keeps_its_own_weights_when_others_come_and_go(parent):
    new = warm(parent, LATER, rate=1e-12)
    before, after = (inner(it).inputs.context.embedding for it in (parent, new))
    torch.testing.assert_close(after, torch.cat([before[1:], before.mean(0, keepdim=True)]))
    scales = [inner(it).features.scaler.scale for it in (parent, new)]
    assert np.array_equal(scales[0][1:], scales[1][:4])
    assert set(new.forecast(LATER)["status"]) == {"ok"}
    assert "s000" not in set(new.forecast(LATER)["sensor_id"])


def test_each_link_keeps_its_importance_when_sensors_come_and_go():
    old = fit(EARLIER, "st-gcn", steps=10)
    before, after = (
        {name: it for name, it in inner(model).named_parameters() if name.endswith(".change")}
        for model in (old, warm(old, LATER, rate=1e-12))
    )
    name = next(iter(before))
    assert before[name].abs().min() > 1e-6
    torch.testing.assert_close(after[name][:-1], before[name][1:])
    assert after[name][-1].abs() < 1e-6


def test_a_new_sensor_gets_a_region_of_the_learned_graph():
    new = warm(fit(EARLIER, steps=2, region=3), LATER)
    assert inner(new).adaptive.regions.min() >= 0
    assert np.isfinite(new.forecast(LATER)["forecast"]).all()


def test_readings_that_end_before_its_parents_cannot_make_a_model_forget_what_it_saw(parent):
    with pytest.raises(stgnn.StgnnError, match="end before that"):
        warm(parent, EARLIER.before(400))


def test_a_warm_start_beats_the_same_steps_from_nothing(parent):
    test_from = "2024-03-28"
    warmed = warm(parent, LATER, 10, test_from).backtest(LATER).mae
    assert warmed < 0.9 * fit(LATER, steps=10, test_from=test_from).backtest(LATER).mae


def test_a_warm_start_is_never_scored_on_what_its_parent_learned(parent):
    network = only([0, 1, 2, 3, 4], 620)
    new = warm(parent, network).inspect()
    assert pd.Timestamp(new["held_out"]["from"]) > pd.Timestamp(parent.fitted.trained_until)
    assert new["trained_until"] == network.grid.label(619)
    with pytest.raises(stgnn.StgnnError, match="cannot be tested before"):
        warm(parent, network, test_from="2024-03-24")


@pytest.mark.parametrize("change", [{"model": "stgcn"}, {"horizon": 4}, {"channels": 8}])
def test_a_warm_start_cannot_change_the_architecture(parent, change):
    with pytest.raises(stgnn.StgnnError, match=f"has {next(iter(change))} .* cannot change"):
        warm(parent, LATER, **change)


def challenge(champion, network, model, horizon=3):
    request = Request(model=model, horizon=horizon)
    plan = Plan.make(network, request, Limits(max_steps=1), None, None, rival=champion.fitted)
    return carry_out(network, plan, Budget(steps=1), Setup()).training["challenge"]


def test_a_challenger_is_judged_on_readings_that_neither_model_has_learned_from():
    network, weak = only([0, 1, 2, 3, 4], 640), fit(EARLIER, "last-value")
    result = challenge(weak, network, "seasonal-profile")
    assert result["won"]
    assert result["from"] == network.grid.label(620)
    assert result["champion_mae"] == pytest.approx(weak.backtest(network, start=result["from"]).mae)


@pytest.mark.parametrize(
    ("steps", "model", "horizon", "reason"),
    [
        (640, "last-value", 3, "had an MAE"),
        (601, "seasonal-profile", 3, "no whole horizon"),
        (640, "seasonal-profile", 2, "differ in"),
    ],
)
def test_the_champion_stays_after_a_tie_or_with_no_fair_test(steps, model, horizon, reason):
    result = challenge(fit(EARLIER, "last-value"), only([0, 1, 2, 3, 4], steps), model, horizon)
    assert not result["won"]
    assert reason in result["reason"]


TWO_TOWNS = network_of(
    daily_pattern(24 * 30, sensors=9),
    edge_list([*combinations(range(4), 2), *combinations(range(4, 8), 2)]),
)


@pytest.mark.parametrize(("model", "preset"), [("graph-wavenet", "tuned"), ("stid", "paper")])
def test_sensors_that_are_alike_in_the_graph_start_with_like_embeddings(model, preset):
    trained = fit(TWO_TOWNS, model, preset=preset, embedding="node2vec", steps=1, rate=1e-12)
    rows = inner(trained).sensor_embeddings
    apart = torch.cdist(rows, rows)
    assert max(apart[:4, :4].max(), apart[4:8, 4:8].max()) < apart[:4, 4:8].min()


def test_a_new_sensor_starts_from_those_most_like_it_or_with_no_link_from_all():
    old = fit(replace(TWO_TOWNS, dataset=TWO_TOWNS.dataset.isel(sensor=slice(7))).before(600))
    new = inner(warm(old, TWO_TOWNS, rate=1e-12, embedding="gae"))
    for before, after in [
        (inner(old).sensor_embeddings, new.sensor_embeddings),
        (inner(old).adaptive.as_source, new.adaptive.as_source),
    ]:
        expected = torch.vstack([before, before[4:].mean(0), before.mean(0)])
        torch.testing.assert_close(after, expected)


def test_auto_fits_one_embedding_and_before_any_trial_is_given_its_time(monkeypatch):
    calls, first = [], Budget.first

    def embed(graph, method, dimensions, seed):
        calls.append("embedding")
        return torch.ones(graph.size, dimensions)

    monkeypatch.setattr("stgnn.forecasting.likeness.embed_graph", embed)
    monkeypatch.setattr(Budget, "first", lambda *given: calls.append("trial") or first(*given))
    fit(TWO_TOWNS, "auto", steps=2, embedding="gae")
    assert calls[:2] == ["embedding", "trial"]
    assert calls.count("embedding") == 1


def test_a_warm_start_can_switch_off_its_parents_embedding():
    old = fit(EARLIER, embedding="dgi", steps=1)
    assert inner(warm(old, LATER)).settings.embedding == "dgi"
    assert inner(warm(old, LATER, embedding="none")).settings.embedding is None


def test_an_unknown_embedding_is_refused_with_the_choices():
    with pytest.raises(stgnn.StgnnError, match="node2vec"):
        stgnn.Forecaster(embedding="word2vec")
