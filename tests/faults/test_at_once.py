"""Two commands at once. Those that append or add to an archive are tested beside their code."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import stgnn
from stgnn import folders
from stgnn.forecasting.folder import MODEL_FORMAT
from tests.faults.site import COMMANDS, NETWORK, READINGS, models_forecast, stored_readings, train
from tests.synthetic import fit


def race(writers, found):
    """Each writer runs again and again. Returns all that a reader found meanwhile, and after."""
    for writer in writers:
        writer()
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(lambda write=write: [write() for _ in range(4)]) for write in writers]
        seen = [found()]
        while not all(run.done() for run in runs):
            seen.append(found())
    assert all(run.result() for run in runs)
    return [*seen, found()]


def test_a_model_that_two_commands_save_is_always_one_of_theirs():
    models = [fit(NETWORK, name) for name in ("ridge", "last-value")]
    expected = [model.forecast(NETWORK) for model in models]
    for seen in race([lambda it=it: it.save("model") for it in models], models_forecast):
        assert any(map(seen.equals, expected))
    assert len(list(Path("model").glob("*.safetensors"))) == 2


def test_a_network_that_two_commands_replace_is_always_one_of_theirs():
    networks = [stgnn.read(READINGS), stgnn.read(-READINGS[:50])]
    expected = [network.dataset["value"].to_pandas() for network in networks]
    for seen in race([lambda it=it: stgnn.save(it, "network") for it in networks], stored_readings):
        assert any(map(seen.equals, expected))


def test_a_file_that_two_commands_write_is_always_one_of_theirs(site):
    writers = [
        lambda at=at: stgnn.forecast("model", "network", at=at, out="table.csv")
        for at in ("2024-03-05", "2024-03-06")
    ]
    for seen in race(writers, lambda: pd.read_csv("table.csv")):
        assert (len(seen), seen["issue_time"].nunique()) == (9, 1)


def test_a_training_outlasts_another_that_saves_in_its_folder():
    other, expected = fit(NETWORK, "ridge"), train(None).forecast(NETWORK)
    train(listeners=[lambda _: other.save("model")])
    assert models_forecast().equals(expected)


def test_a_training_that_finds_its_folder_busy_can_be_resumed_without_a_step(monkeypatch):
    monkeypatch.setattr(folders, "LOCK_WAIT_SECONDS", 0.05)
    with MODEL_FORMAT.locked(Path("model")), pytest.raises(stgnn.StgnnError, match="Another"):
        train()
    steps = []
    train(resume=True, listeners=[steps.append])
    assert not steps
    assert models_forecast().equals(train(None).forecast(NETWORK))


def test_a_training_keeps_its_readings_when_an_append_replaces_them(site):
    append = COMMANDS["append"][1]
    forecaster = train(None, "network", listeners=[lambda _: append()])
    assert len(stored_readings()) == len(READINGS)
    assert forecaster.forecast(NETWORK).equals(train(None).forecast(NETWORK))
