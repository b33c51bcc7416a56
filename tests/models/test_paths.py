"""The faster, the larger and the other-device ways to run a model give what the plain way does."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import stgnn
from stgnn.features.windows import Batch
from stgnn.models import MODELS, astgcn
from stgnn.nn.spatial import BLOCKS
from stgnn.nn.spatial.block import take_side_loss
from tests.synthetic import ARCHITECTURES, chain, daily_pattern, edge_list, fit, inner, network_of

ISSUES = np.arange(500, 520)
META = torch.device("meta")


def prepared(network, name, **given):
    forecaster = fit(network, name, **{"steps": 2} | given)
    model = inner(forecaster)
    return model, model.features.windows(network, forecaster.fitted.graph, ISSUES)


@pytest.mark.parametrize(
    ("name", "given", "in_one_pass"),
    [
        ("graph-wavenet", {"window": 13}, True),
        ("graph-wavenet", {"window": 8, "stacks": 1, "region": 3}, True),
        ("graph-wavenet", {"window": 12}, False),
        ("graph-wavenet", {"window": 13, "inputs": "rich"}, False),
        ("stgcn", {}, True),
        ("stgcn", {"inputs": "rich"}, False),
    ],
)
def test_consecutive_issue_times_share_a_pass_only_where_that_is_exact(name, given, in_one_pass):
    closure = edge_list([(1, 2)], weight=0.0, valid_from=pd.Timestamp("2024-03-22 03:00"))
    network = network_of(daily_pattern(), pd.concat([chain(5), closure]))
    model, windows = prepared(network, name, preset="paper", **given)
    assert len(windows.batch(ISSUES).graphs.snapshots) == 2
    alone = torch.cat([model.predict(windows.batch(issue)) for issue in ISSUES[:, None]], dim=1)

    widths, first = [], model.layers[0] if name == "stgcn" else model.gates[0]
    first.register_forward_hook(lambda layer, inputs, out: widths.append(out.shape[1]))
    assert_close(model.predict(windows.batch(ISSUES)), alone)
    assert_close(model.predict(windows.batch(ISSUES[::2])), alone[:, ::2])
    assert widths == [1 if in_one_pass else 20, 10]


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_model_that_trains_on_clusters_forecasts_a_component_as_the_whole_does(name, preset):
    network = network_of(daily_pattern(sensors=6), edge_list([(0, 1), (1, 2), (3, 4), (4, 5)]))
    given = {"graph-wavenet": {"region": 3}, "astgcn": {"spatial": "none"}}.get(name, {})
    model, windows = prepared(network, name, preset=preset, **given)
    if not model.settings.trains_on_clusters:
        assert (name, preset) in [("stgcn", "paper"), ("st-gcn", "paper")]
        return
    if name == "graph-wavenet":
        model.adaptive.regions.copy_(torch.arange(6) // 3)
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    cluster = torch.tensor([3, 4, 5])
    whole = model.predict(windows.batch(ISSUES))
    assert_close(
        model.predict(Batch(windows, ISSUES, cluster)), whole[cluster], atol=1e-4, rtol=1e-4
    )


def test_a_large_network_gets_regions_which_are_stored_with_the_model():
    network = network_of(daily_pattern(24 * 4, sensors=1100), chain(1100))
    model = fit(network, preset="paper", steps=1, batch_size=2, stacks=1, hidden=8, skip=8)
    assert inner(model).settings.region == 64
    model.save("model")
    edges = model.learned_graph(neighbours=1100)
    assert edges.groupby("target").size().max() < 80
    assert edges.groupby("target")["weight"].sum().tolist() == pytest.approx([1] * 1100, abs=1e-5)
    pd.testing.assert_frame_equal(stgnn.Forecaster.load("model").learned_graph(1100), edges)


class OneDevice(TorchDispatchMode):
    """Refuses what a GPU would: an operation on tensors from two devices."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [it for it in tree_leaves((args, kwargs)) if torch.is_tensor(it) and it.dim()]
        assert len({tensor.device for tensor in tensors}) <= 1, operation
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("name", "given"),
    [(name, {"preset": preset}) for name in ARCHITECTURES for preset in ("tuned", "paper")]
    + [("astgcn", {"spatial": block}) for block in BLOCKS],
    ids=str,
)
def test_a_model_trains_on_the_device_of_its_batch(name, given, monkeypatch):
    """The meta device holds shapes and no values, so this checks placement only."""
    closure = edge_list([(1, 2)], weight=0.0, valid_from=pd.Timestamp("2024-03-22 03:00"))
    network = network_of(daily_pattern(), pd.concat([chain(5), closure]))
    model, windows = prepared(network, name, **given)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # Meta has none.
    model.to(META).train()
    with OneDevice():
        forecast = model(windows.to(META).batch(ISSUES))
        (forecast.sum() + take_side_loss(model)).backward()
    assert forecast.shape == (5, 20, 3, 1)
    assert {weight.grad.device for weight in model.parameters()} == {META}


@pytest.mark.parametrize("name", ["dcrnn", "gcrn", "stgcn", "astgcn"])
def test_training_in_passes_learns_what_whole_batches_do(name, monkeypatch):
    network, settings = network_of(daily_pattern(), chain(5)), MODELS[name].settings_class
    given = {"preset": "paper", "precision": "float32", "dropout": 0, "epsilon": 1e-3, "steps": 3}
    given |= {"teaching": 0} if name in ("dcrnn", "gcrn") else {}
    whole = fit(network, name, **given)
    monkeypatch.setattr(settings, "values_per_pass", 3 * 5 * whole.fitted.task.window * 64)
    model, windows = prepared(network, name, **given)
    assert model.settings.windows_per_pass(windows.batch(ISSUES[:8])) == 3
    assert_close(model.tensors(), inner(whole).tensors(), atol=1e-4, rtol=1e-3)


def test_astgcn_forecasts_in_passes_what_it_does_at_once(monkeypatch):
    model, windows = prepared(network_of(daily_pattern(), chain(5)), "astgcn")
    whole, widths = model.predict(windows.batch(ISSUES)), []
    monkeypatch.setattr(astgcn, "VALUES_PER_FORECAST", 8 * 5 * 4 * 32)
    model.recent.register_forward_hook(lambda layer, inputs, out: widths.append(out.shape[1]))
    assert_close(model.predict(windows.batch(ISSUES)), whole)
    assert widths == [8, 8, 4]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_model_trains_on_a_graph_without_links(name):
    network = network_of(daily_pattern(), edge_list([(0, 1)], weight=0.0))
    assert np.isfinite(fit(network, name, steps=2).forecast(network)["forecast"]).all()
