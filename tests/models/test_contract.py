"""What every model must do, with every block."""

from itertools import cycle, product

import numpy as np
import pandas as pd
import pytest
import torch

import stgnn
from stgnn.features.split import issues_for
from stgnn.models import MODELS
from stgnn.nn.spatial import BLOCKS
from tests.synthetic import (
    ARCHITECTURES,
    CORE_MODELS,
    chain,
    daily_pattern,
    edge_list,
    fit,
    inner,
    network_of,
    same_tensors,
    values_of,
    with_values,
)

TEST_FROM = "2024-03-23"
LEADERS, FOLLOWERS, ISOLATED, CONSTANT = [0, 1, 2], [3, 4, 5], 6, 7
CORE_BLOCKS = ["diffusion", "cheb", "gcn", "gat", "gae", "partition", "none"]
# To keep the suite short, each further block learns in one model.
PAIRS = [
    *product(CORE_MODELS, CORE_BLOCKS),
    *zip(cycle(CORE_MODELS), (name for name in BLOCKS if name not in CORE_BLOCKS)),
    *[("gaan", "gaan"), ("gaan", "gcn"), ("structural-rnn", "relational")],
    *[("structural-rnn", "gat"), ("structural-rnn", "none")],
]


@pytest.fixture(scope="module")
def planted():
    """Leaders are noise. Each follower repeats its leader one step later."""
    values = np.random.default_rng(0).normal(10, 1, (24 * 25, 8))
    values[1:, FOLLOWERS] = values[:-1, LEADERS]
    values[:, CONSTANT] = 10
    return network_of(values, edge_list([*zip(LEADERS, FOLLOWERS, strict=True), (CONSTANT, 0)]))


def check_forecasts_hold(model, network):
    """Finite, the same alone and in a batch, and the same after saving."""
    table = model.backtest(network, forecasts=True).forecasts
    assert np.isfinite(table[["forecast", "q0.1", "q0.9"]]).all(axis=None)
    at = table["issue_time"].iloc[len(table) // 2]
    alone = model.forecast(network, at=at)
    in_batch = table.loc[table["issue_time"] == at, "forecast"]
    assert alone["forecast"].tolist() == pytest.approx(in_batch.tolist(), rel=1e-4)
    model.save("model")
    loaded = stgnn.Forecaster.load("model")
    assert same_tensors(inner(loaded).tensors(), inner(model).tensors())
    pd.testing.assert_frame_equal(loaded.forecast(network, at=at), alone, check_exact=True)
    return table


@pytest.mark.parametrize(("name", "spatial"), PAIRS)
def test_a_model_learns_what_only_a_neighbour_knows_unless_its_block_is_none(
    planted, name, spatial
):
    # Without the learned graph, only the block can carry the signal.
    only_block = {"adjacency": "given"} if name == "graph-wavenet" and spatial != "none" else {}
    model = fit(
        planted, name, spatial=spatial, horizon=1, window=5, patch=1, channels=16, hidden=32,
        batch_size=32, rate=0.006, dropout=0, weight_decay=0, outages=0, steps=300,
        test_from=TEST_FROM, **only_block,
    )  # fmt: skip
    table = check_forecasts_hold(model, planted)
    error = (table["forecast"] - table["actual"]).abs().groupby(table["sensor_id"]).mean()
    # Guessing the mean of a standard normal misses by 0.8.
    assert (
        error.iloc[FOLLOWERS].mean() > 0.7
        if spatial == "none"
        else error.iloc[FOLLOWERS].mean() < 0.5
    )
    assert error.iloc[LEADERS].mean() > 0.7


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("name", list(MODELS))
def test_a_model_takes_several_targets_and_an_odd_window_and_horizon(name, preset):
    network = network_of(daily_pattern(), chain(5), other=("target", -1e3 * daily_pattern(seed=1)))
    model = stgnn.Forecaster(name, preset=preset, window=19, horizon=29)
    model.fit(network, max_steps=2, test_from=TEST_FROM, track=False)
    table = check_forecasts_hold(model, network)
    assert table["step"].max() == 29
    assert table.groupby("variable")["forecast"].mean().apply(np.sign).tolist() == [-1, 1]


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_model_runs_on_its_least_window_and_names_it(name, preset):
    network = network_of(daily_pattern(), chain(5))
    least = MODELS[name].configure(preset, {}).least_window
    assert (
        len(fit(network, name, preset=preset, window=least, horizon=1, steps=1).forecast(network))
        == 5
    )
    if least > 1:
        with pytest.raises(stgnn.StgnnError, match=f"--window {least} or more"):
            fit(network, name, preset=preset, window=least - 1)


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_parameter_gets_a_gradient(name, preset):
    network = network_of(daily_pattern(24 * 30), chain(5))
    forecaster = fit(network, name, preset=preset, horizon=8, steps=1)
    model = inner(forecaster).train()
    windows = model.features.windows(network, forecaster.fitted.graph, issues_for(600, 700, 8))
    model(windows.batch(np.arange(600, 690, 7))).square().sum().backward()
    idle = [key for key, it in model.named_parameters() if it.grad is None or not it.grad.any()]
    assert idle == []


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_without_a_block_no_sensor_hears_another(name, preset):
    network = network_of(daily_pattern(), chain(5))
    model = fit(network, name, preset=preset, spatial="none", steps=2)
    changed = with_values(network, values_of(network) * [3, 1, 1, 1, 1])
    before, after = (model.forecast(data)["forecast"] for data in (network, changed))
    assert (before != after).tolist() == [True] * 3 + [False] * 12


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_change_of_graph_alters_forecasts_from_its_time_on_and_none_before(name, preset):
    network, change = network_of(daily_pattern(), chain(5)), pd.Timestamp("2024-03-24 05:00")
    closure = edge_list([(1, 2)], weight=0.0, valid_from=change)
    closed = network_of(daily_pattern(), pd.concat([chain(5), closure]))
    model = fit(network, name, preset=preset, steps=3, test_from=TEST_FROM)
    before, after = (model.backtest(it, forecasts=True).forecasts for it in (network, closed))
    moved = (before["forecast"] - after["forecast"]).abs().groupby(before["issue_time"]).max()
    assert moved[moved.index < change].max() < 1e-4 < moved[change:].min()


@pytest.mark.parametrize("name", ["dcrnn", "gcrn", "gaan"])
def test_a_decoder_is_taught_earlier_steps_only_and_less_as_training_goes_on(name):
    network = network_of(daily_pattern(missing=0), chain(5))
    forecaster = fit(network, name, preset="paper", steps=1)
    model = inner(forecaster).train()
    windows = model.features.windows(network, forecaster.fitted.graph, range(100, 101))

    def moved_by_the_second_target(progress):
        model.progress, outputs = progress, []
        for shift in (0, 5):
            batch = windows.batch(np.array([100]))
            batch.actual[:, :, 1] += shift
            torch.manual_seed(0)
            outputs.append(model(batch))
        return (outputs[0] != outputs[1]).any(dim=(0, 1, 3)).tolist()

    assert moved_by_the_second_target(0.0) == [False, False, True]
    assert moved_by_the_second_target(1.0) == [False, False, False]
    model.progress = 0.4
    assert model.teaching_probability == pytest.approx(0.5)
