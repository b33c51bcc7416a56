import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import stgnn
from tests.synthetic import chain, daily_pattern, fit, network_of

NETWORK = network_of(daily_pattern(), chain(5))


@pytest.fixture(scope="module")
def model():
    return fit(NETWORK)


@pytest.fixture
def folder(model):
    model.save("model")
    return Path("model")


def test_a_model_is_json_and_safetensors_and_can_be_moved(model, folder):
    assert {path.suffix for path in folder.glob("[!.]*")} == {".json", ".safetensors"}
    shutil.move(folder, "elsewhere")
    loaded = stgnn.Forecaster.load("elsewhere")
    assert loaded.inspect() == model.inspect()
    assert loaded.forecast(network_of(daily_pattern())).equals(model.forecast(NETWORK))


def test_dated_edges_and_lifetimes_are_kept():
    edges = chain(5).assign(
        valid_from=pd.to_datetime([None, "2024-03-04", None, None]).as_unit("us")
    )
    network = network_of(daily_pattern(), edges)
    network.dataset.coords["retired"] = (
        "sensor",
        pd.to_datetime(["2024-03-09"] + [None] * 4).as_unit("us"),
    )
    fit(network).save("model")
    graph = stgnn.Forecaster.load("model").fitted.graph
    pd.testing.assert_frame_equal(graph.edges, edges, check_like=True)
    pd.testing.assert_frame_equal(graph.sensors, network.sensors, check_names=False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes()[:-4] + b"edit"),
    ],
)
def test_damaged_weights_are_named(folder, damage):
    damage(next(folder.glob("member*")))
    with pytest.raises(stgnn.StgnnError, match="is damaged"):
        stgnn.Forecaster.load(folder)


def test_a_format_from_the_future_is_refused(folder):
    manifest = folder / "stgnn.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(stgnn.StgnnError, match="Upgrade stgnn"):
        stgnn.Forecaster.load(folder)


def test_a_save_that_fails_leaves_the_old_model(model, folder, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    other = fit(NETWORK, seed=1)
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError, match="No space"):
        other.save(folder)
    assert stgnn.Forecaster.load(folder).forecast(NETWORK).equals(model.forecast(NETWORK))


def test_replacing_a_model_drops_its_old_files_and_keeps_the_users(folder):
    (folder / "notes.txt").write_text("mine")
    fit(NETWORK, seed=1).save(folder)
    assert len(list(folder.glob("*.safetensors"))) == 2
    assert (folder / "notes.txt").read_text() == "mine"
