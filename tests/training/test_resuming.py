import os
import signal
import subprocess
import sys
import time

import pytest

import stgnn
from stgnn.training.checkpoint import FILE
from tests.synthetic import chain, daily_pattern, network_of

pytestmark = pytest.mark.slow
NETWORK = network_of(daily_pattern(), chain(5))


class PowerCutError(Exception):
    pass


def train(out, model="graph-wavenet", *, listener=None, network=NETWORK, steps=60, **options):
    forecaster = stgnn.Forecaster(model, horizon=3, batch_size=8, seed=options.pop("seed", 0))
    listeners = [listener] if listener else []
    return forecaster.fit(
        network, max_steps=steps, out=out, track=False, listeners=listeners, **options
    )


def at(stage, step, act):
    return lambda event: act() if stage in event.stage and event.step == step else None


def power_cut():
    raise PowerCutError


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("model", "stage", "step"),
    [("graph-wavenet", "graph", 35), ("graph-wavenet", "catching up", 2), ("auto", "final 1", 25)],
)
def test_a_resumed_training_gives_the_model_of_an_unbroken_one(tmp_path, model, stage, step):
    unbroken = []
    expected = train(tmp_path / "whole", model, listener=unbroken.append).forecast(NETWORK)
    with pytest.raises(PowerCutError):
        train(tmp_path / "model", model, listener=at(stage, step, power_cut))
    rest = []
    resumed = train(tmp_path / "model", model, listener=rest.append, resume=True)
    assert resumed.forecast(NETWORK).equals(expected)
    assert 0 < len(rest) < 0.6 * len(unbroken)
    assert not (tmp_path / "model" / FILE).exists()


def test_ctrl_c_keeps_the_best_model_so_far_and_can_be_resumed(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model", listener=at("graph", 33, ctrl_c))
    kept = stgnn.Forecaster.load(tmp_path / "model")
    assert (kept.inspect()["interrupted"], kept.inspect()["steps"]) == (True, 33)
    scores = kept.backtest(NETWORK).to_json()
    assert scores["mae"] < scores["baselines"]["last-value"]["mae"]

    rest = []
    resumed = train(tmp_path / "model", listener=rest.append, resume=True)
    assert rest[0].step == 34
    assert "interrupted" not in resumed.inspect()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_does_not_replace_a_finished_model(tmp_path):
    finished = train(tmp_path / "model", steps=3).forecast(NETWORK)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model", "auto", listener=at("graph", 2, ctrl_c))
    assert stgnn.Forecaster.load(tmp_path / "model").forecast(NETWORK).equals(finished)
    assert stgnn.Forecaster.load(tmp_path / "model.interrupted").inspect()["interrupted"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "had seed 0"),
        ({"network": network_of(daily_pattern(seed=1), chain(5))}, "had data"),
        ({"network": network_of(daily_pattern(), chain(4))}, "had data"),
        # The default split, but with a test period that the weights may not have seen.
        ({"test_from": "2024-03-21 10:00"}, "had catching up to"),
    ],
)
def test_resuming_another_training_is_refused_and_loses_nothing(tmp_path, change, named):
    with pytest.raises(PowerCutError):
        train(tmp_path / "model", listener=at("graph", 12, power_cut))
    with pytest.raises(stgnn.StgnnError, match=named):
        train(tmp_path / "model", resume=True, **change)
    assert (tmp_path / "model" / FILE).exists()


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / FILE).write_bytes(b"cut short")
    with pytest.raises(stgnn.StgnnError, match="is damaged"):
        train(tmp_path / "model", resume=True)


def test_the_command_resumes_after_it_is_killed(tmp_path):
    stgnn.save(NETWORK, "network")
    options = "--model graph-wavenet --horizon 3 --batch-size 8 --max-steps 300"
    command = [sys.executable, "-m", "stgnn", "train", "network", "--out", "model"]
    with subprocess.Popen([*command, *options.split()]) as process:
        while process.poll() is None and not (tmp_path / "model" / FILE).exists():
            time.sleep(0.02)
        os.kill(process.pid, signal.SIGKILL)
    rest = []
    resumed = train(tmp_path / "model", steps=300, resume=True, listener=rest.append)
    assert rest[0].step > 1
    assert resumed.forecast(NETWORK).equals(train(None, steps=300).forecast(NETWORK))
