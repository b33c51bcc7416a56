"""What saves memory in training changes nothing that is learned, and counts in the estimate."""

import subprocess
import sys
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.testing import assert_close

import stgnn
from stgnn.models import MODELS, st_gcn
from stgnn.nn import products
from stgnn.nn.adam import Adam
from stgnn.nn.spatial.block import take_side_loss
from stgnn.training.hardware import training_precision
from tests.synthetic import chain, daily_pattern, fit, inner, network_of

NETWORK, ISSUES = network_of(daily_pattern(), chain(5)), np.arange(500, 540, 5)


def learn(model, batch, precision):
    """All that a forward and backward pass leaves, and the bytes that it kept between them."""
    model, kept = deepcopy(model).train(), {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    torch.manual_seed(0)
    with saved_tensors_hooks(keep, lambda it: it), training_precision(precision):
        loss = model(batch).square().mean() + take_side_loss(model)
    loss.backward()
    gradients = [weight.grad for weight in model.parameters()]
    return [gradients, model.state_dict(), take_side_loss(model), torch.rand(3)], sum(kept.values())


@pytest.mark.parametrize(
    ("name", "given", "precision"),
    [
        ("graph-wavenet", {}, "float32"),
        ("graph-wavenet", {"region": 3}, "float32"),
        ("st-gcn", {}, "float32"),
        ("st-gcn", {"spatial": "gae", "variational": True}, "float32"),
        ("st-gcn", {"spatial": "gcn"}, "bfloat16"),
    ],
)
def test_recomputing_keeps_less_for_the_same_gradients_and_statistics(
    name, given, precision, monkeypatch
):
    forecaster = fit(NETWORK, name, preset="paper", steps=1, hidden=16, **given)
    model, batch = inner(forecaster), forecaster.fitted.windows(NETWORK, ISSUES)[0].batch(ISSUES)
    assert model.settings.dropout
    assert model.settings.batch_norm
    plain, all_kept = learn(model, batch, precision)
    monkeypatch.setattr(products, "LEAST_VALUES_TO_CUT", 0)
    monkeypatch.setattr(products, "VALUES_PER_PIECE", 5000)
    monkeypatch.setattr(st_gcn, "LEAST_VALUES_TO_RECOMPUTE", 0)
    frugal, kept = learn(model, batch, precision)
    assert_close(frugal, plain, atol=1e-5, rtol=1e-3)
    assert kept < 0.95 * all_kept


@pytest.mark.parametrize("decoupled", [True, False])
def test_adam_moves_weights_as_torchs_class_does(decoupled):
    ours, theirs = ([torch.ones(3, requires_grad=True) for _ in "ab"] for _ in "ab")
    adam = Adam(ours, decay=0.1, decoupled=decoupled)
    usual = torch.optim.Adam(theirs, 0.1, weight_decay=0.1, decoupled_weight_decay=decoupled)
    for used in (2, 1, 2):
        gradient = torch.randn(3)
        for weight in [*ours[:used], *theirs[:used]]:
            (weight * gradient).sum().backward()
        adam.step(0.1)
        usual.step()
        usual.zero_grad()
    assert_close(ours, theirs)


@pytest.mark.slow
def test_training_does_not_import_torchs_compiler():
    script = (
        "import sys; from tests.synthetic import *; "
        "fit(network_of(daily_pattern(), chain(5)), steps=2); print('torch._dynamo' in sys.modules)"
    )
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, check=True)
    assert run.stdout.split()[-1] == b"False"


def check(name, sensors, **changes):
    kind, task = MODELS[name], SimpleNamespace(sensors=range(sensors), window=12, horizon=12)
    kind.check(kind.configure("paper", changes).for_network(sensors), task, 8 * sensors)


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * 2**30))


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    ("name", "sensors"), [("dcrnn", 600), ("gcrn", 1200), ("stgcn", 5000), ("graph-wavenet", 10000)]
)
def test_a_model_that_fits_by_passes_or_clusters_is_not_refused(name, sensors):
    check(name, sensors)


@pytest.mark.usefixtures("small_machine")
def test_a_model_that_takes_the_whole_batch_is_refused_until_the_batch_is_smaller():
    with pytest.raises(stgnn.StgnnError, match="Lower --batch-size"):
        check("st-gcn", 10000)
    check("st-gcn", 10000, batch_size=4)


@pytest.mark.usefixtures("small_machine")
def test_a_stack_counts_its_blocks_again_and_not_the_rest_of_the_model():
    check("graph-wavenet", 500, depth=4)
    with pytest.raises(stgnn.StgnnError, match="would need about"):
        check("graph-wavenet", 500, depth=40)


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    ("spatial", "size"),
    [("ecc", "filters"), ("monet", "filters"), ("gaan", "head_width"), ("ggnn", "hops")],
)
def test_a_block_too_large_for_the_machine_is_refused(spatial, size):
    check("graph-wavenet", 400, spatial=spatial)
    with pytest.raises(stgnn.StgnnError, match="would need about"):
        check("graph-wavenet", 400, spatial=spatial, **{size: 1000})
