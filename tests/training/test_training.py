import itertools

import numpy as np
import pytest
import torch

import stgnn
from stgnn.training.loss import MaskedError, readings_in
from tests.synthetic import chain, daily_pattern, fit, inner, network_of, same_tensors

NETWORK = network_of(daily_pattern(), chain(5))


def test_a_value_under_the_mask_changes_no_loss_and_no_gradient():
    model = fit(NETWORK, steps=1).fitted
    error = MaskedError(model.members[0].model.features)
    batch = model.windows(NETWORK, np.arange(100, 140))[0].batch(np.arange(100, 140))
    forecast, gaps = torch.randn(5, 40, 3, 1, requires_grad=True), batch.actual.isnan()
    (total := error(forecast, batch)).backward()
    assert total == error(forecast + 1e6 * gaps, batch)
    assert 0 < gaps.sum() == gaps.numel() - readings_in(batch)
    assert torch.equal(forecast.grad == 0, gaps)


def test_a_value_declared_missing_changes_no_weight():
    table = NETWORK.dataset["value"].to_pandas()
    models = [
        fit(stgnn.read(table.fillna(code).reset_index(), missing=[str(code)])) for code in (0, 777)
    ]
    assert same_tensors(*(inner(model).tensors() for model in models))


def test_a_seed_and_a_number_of_steps_repeat_exactly_and_leave_the_global_seed_alone():
    state = torch.get_rng_state()
    first, again, other = (inner(fit(NETWORK, seed=seed)).tensors() for seed in (1, 1, 2))
    assert same_tensors(first, again)
    assert not same_tensors(first, other)
    assert torch.equal(state, torch.get_rng_state())


def train(network=NETWORK, settings=None, **options):
    events = []
    model = stgnn.Forecaster("graph-wavenet", horizon=3, **settings or {})
    return model.fit(network, track=False, listeners=[events.append], **options), events


def test_the_best_weights_are_kept_not_the_last():
    noise = network_of(np.random.default_rng(0).normal(size=(120, 5)), chain(5))
    model, events = train(noise, {"outages": 0}, max_steps=150, test_from="2024-03-05")
    errors = [event.validation_error for event in events if event.validation_error]
    assert min(errors) < 0.98 * errors[-1]
    assert model.inspect()["validation_mae"] == pytest.approx(min(errors), rel=1e-4)


def test_the_schedule_fits_itself_to_the_time_limit(monkeypatch):
    clock = itertools.count(1000, 0.05)
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    _, events = train(time_limit=20, test_from="2024-03-22")
    rates = [event.rate for event in events]
    assert 1015 < next(clock) < 1020
    assert rates[0] < max(rates) / 2
    assert rates[-1] < max(rates) / 30


def test_max_steps_counts_both_stages():
    model, events = train(max_steps=20)
    assert [event.stage for event in events] == ["graph-wavenet"] * 17 + [
        "graph-wavenet, catching up"
    ] * 3
    assert model.inspect()["steps"] == 20


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(stgnn.StgnnError, match="not finite"):
        fit(NETWORK, rate=1e30)
