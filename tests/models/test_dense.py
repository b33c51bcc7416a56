"""The paper presets against conventional dense implementations of the same equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.models.twins import dense_twin
from tests.synthetic import (
    ADJACENCY,
    CORE_MODELS,
    daily_pattern,
    edge_list,
    fit,
    inner,
    network_of,
)


@pytest.mark.parametrize("windows", [3, 200])
@pytest.mark.parametrize("name", CORE_MODELS)
def test_a_paper_preset_has_the_forecasts_and_gradients_of_its_dense_twin(name, windows):
    """Few rows and many take different matrix products."""
    edges = edge_list(ADJACENCY.nonzero().tolist(), weight=ADJACENCY[ADJACENCY > 0].numpy())
    network = network_of(daily_pattern(sensors=6), edges)
    recent_only = {"days": 0, "weeks": 0, "window": 12} if name == "astgcn" else {}
    forecaster = fit(network, name, preset="paper", steps=5, horizon=12, rate=0.01, **recent_only)
    model, issues = inner(forecaster).eval(), range(50, 50 + windows)
    batch = model.features.windows(network, forecaster.fitted.graph, issues).batch(np.array(issues))
    inputs, twin = model.inputs(batch), dense_twin(name, model, ADJACENCY).eval()
    x = inputs.steps.requires_grad_()
    expected = twin(x.permute(1, 3, 0, 2)).permute(2, 0, 1)
    assert_close(model.predict(batch)[..., 0], expected, atol=1e-4, rtol=1e-4)

    forecast = model.forecast(replace(inputs, steps=x))[..., 0]
    gradients = [torch.autograd.grad(it.square().sum(), x)[0] for it in (forecast, expected)]
    assert (gradients[0] - gradients[1]).norm() < 1e-2 * gradients[1].norm()
