import numpy as np
import pytest
import torch

from stgnn.features import survey
from stgnn.features.augmentation import TroubledBatch
from stgnn.features.windows import Batch
from stgnn.training import supply
from stgnn.training.optimiser import Optimiser
from tests.synthetic import chain, daily_pattern, fit, inner, network_of

NETWORK = network_of(daily_pattern(24 * 40, sensors=12), chain(12), timezone="Europe/Berlin")
PARTS = ["readings", "usual", "behind", "ahead", "actual"]


@pytest.fixture(scope="module")
def model():
    return fit(NETWORK, steps=1).fitted


def same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0, equal_nan=True)


def test_scattered_windows_equal_those_cut_from_the_whole_history(model):
    issues = np.array([900, 3, 730, 731, 200])
    few, whole = (model.windows(NETWORK, at)[0] for at in (issues, np.arange(950)))
    assert len(few.positions) < 100
    for part in [*PARTS, "calendar", "time_of_day", "weekday"]:
        same(getattr(few.batch(issues), part), getattr(whole.batch(issues), part))


def test_a_cluster_gets_the_rows_and_links_of_its_own_sensors(model):
    issues, cluster = np.array([500, 40]), torch.tensor([3, 4, 9])
    windows = model.windows(NETWORK, issues)[0]
    some = Batch(windows, issues, cluster)
    for part in PARTS:
        same(getattr(some, part), getattr(windows.batch(issues), part)[cluster])
    assert [ends.tolist() for ends in some.graphs.snapshots[0].snapshot.edges()] == [[0], [1]]


def test_a_step_in_several_passes_has_the_gradient_of_one(monkeypatch):
    def gradient(size):
        fitted = fit(NETWORK, steps=1, dropout=0, precision="float32").fitted
        network, issues = fitted.members[0].model, np.arange(300, 310)
        silence, factor = np.arange(120).reshape(12, 10) % 7, torch.linspace(1, 2, 120)
        windows = fitted.windows(NETWORK, issues)[0]
        batch = TroubledBatch(windows, issues, network.features, silence, factor.view(12, 10, 1, 1))
        with monkeypatch.context() as patch:
            patch.setattr(type(network.settings), "windows_per_pass", lambda *_: size)
            (optimiser := Optimiser(network)).step(batch, 1e-3)
        return [state["exp_avg"] for state in optimiser.adam.state.values()]

    torch.testing.assert_close(gradient(4), gradient(None), rtol=1e-3, atol=1e-6)


def test_scales_do_not_depend_on_how_many_sensors_are_read_at_once(model, monkeypatch):
    monkeypatch.setattr(survey, "READINGS_AT_ONCE", 3000)
    again = fit(NETWORK, steps=1).fitted.experience
    for name in ("centre", "scale", "size"):
        assert getattr(again, name) == pytest.approx(getattr(model.experience, name))


@pytest.mark.parametrize("name", ["graph-wavenet", "ridge"])
def test_pools_and_clusters_learn_about_as_well_as_the_whole(name, monkeypatch):
    whole = fit(NETWORK, name, steps=200).inspect()["held_out"]["mae"]
    for setting, value in [
        ("MOST_BYTES", 100_000),
        ("MOST_SENSORS_AT_ONCE", 4),
        ("REGION", 2),
        ("REGIONS_IN_A_CLUSTER", 2),
    ]:
        monkeypatch.setattr(supply, setting, value)
    held, pool = [], supply.Supply.pool
    monkeypatch.setattr(supply.Supply, "pool", lambda *it: held.append(pool(*it)) or held[-1])
    parted = fit(NETWORK, name, steps=200)
    assert parted.inspect()["held_out"]["mae"] < 1.2 * whole
    assert max(len(it.windows.positions) for it in held) < 300
    if name == "graph-wavenet":
        assert len({it.issues.tobytes() for it in held}) > 3
        assert inner(parted).inputs.context.embedding.abs().sum(1).min() > 0
