from contextlib import nullcontext

import numpy as np
import pytest
import torch

import stgnn
from stgnn.features.augmentation import troubled_batch
from stgnn.training.hardware import choose_device
from stgnn.training.loss import readings_in
from stgnn.training.optimiser import Objective
from tests.synthetic import ARCHITECTURES, chain, daily_pattern, fit, network_of

NETWORK = network_of(daily_pattern(), chain(5), price=("known", daily_pattern()[:, 0]))


@pytest.mark.parametrize("name", [*ARCHITECTURES, "stid"])
def test_a_training_step_keeps_to_the_device_of_its_windows(name, monkeypatch):
    fitted, issues, device = fit(NETWORK, name, steps=1).fitted, np.arange(300, 304), "meta"
    model = fitted.members[0].model.to(device).train()
    windows = fitted.windows(NETWORK, issues)[0].to(device)
    settings, random = model.settings.changed(outages=0.9), np.random.default_rng(0)
    batch = troubled_batch(windows, issues, model.features, settings, np.ones(1), random)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # Meta has none.
    loss, _ = Objective(model)(batch, 1, readings_in(batch))
    loss.backward()
    assert {weight.grad.device.type for weight in model.parameters()} == {device}


def test_a_gpu_that_is_not_there_is_named_and_auto_takes_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert choose_device("auto") == torch.device("cpu")
    with pytest.raises(stgnn.StgnnError, match="finds 0"):
        choose_device("cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_gpu_trains_the_model_that_a_cpu_does(name):
    forecaster = stgnn.Forecaster(name, horizon=3, dropout=0, precision="float32")
    cpu, gpu = (
        forecaster.fit(NETWORK.before(500), max_steps=5, device=device, track=False).inspect()
        for device in ("cpu", "cuda")
    )
    assert gpu["held_out"]["mae"] == pytest.approx(cpu["held_out"]["mae"], rel=0.01)
