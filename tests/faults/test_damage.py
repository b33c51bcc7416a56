"""Folders that were cut short, edited, or written by a later stgnn."""

import json
import struct
from functools import reduce
from operator import getitem
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch

import stgnn
from stgnn.folders import MANIFEST, SEAL
from stgnn.training.checkpoint import FILE
from tests.faults.site import COMMANDS, NETWORK, files_here, train, train_until_a_power_cut


def edit(path, place, change, *, sealed=True):
    """Without its seal, a manifest is as those of the first release."""
    manifest = json.loads(Path(path).read_text())
    holder = reduce(getitem, place[:-1], manifest)
    holder[place[-1]] = change(holder[place[-1]])
    if not sealed:
        del manifest[SEAL]
    Path(path).write_text(json.dumps(manifest))


def use():
    return stgnn.forecast("model", "network")


@pytest.mark.parametrize("folder", ["network", "model"])
@pytest.mark.parametrize("harm", ["halved", "emptied", "deleted", "one byte changed"])
def test_harm_to_any_one_file_is_named(site, folder, harm):
    for path in sorted(Path(folder).glob("[!.]*")):
        whole = path.read_bytes()
        half = len(whole) // 2
        changed = whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]
        path.write_bytes({"halved": whole[:half], "one byte changed": changed}.get(harm, b""))
        if harm == "deleted":
            path.unlink()
        with pytest.raises(stgnn.StgnnError, match=folder):
            use()
        path.write_bytes(whole)
    assert len(use())


@pytest.mark.parametrize(
    ("folder", "place", "change"),
    [
        ("network", ["origin"], lambda _: "2024-03-01T06:00:00"),
        ("network", ["stop"], lambda stop: stop - 1),
        ("network", ["block_steps"], lambda _: 100),
        ("model", ["members", 0, "weight"], lambda _: 2),
        ("model", ["task", "sensors"], lambda ids: ids[::-1]),
        ("model", ["trained_until"], lambda _: "2024-03-02 00:00:00"),
    ],
)
def test_a_manifest_with_another_plausible_value_is_refused(site, folder, place, change):
    edit(Path(folder, MANIFEST), place, change)
    with pytest.raises(stgnn.StgnnError, match="has been edited"):
        use()


def test_an_archive_whose_layout_was_edited_takes_nothing(site):
    edit("archive/_manifest.json", ["part_seconds"], lambda _: 3600)
    with pytest.raises(stgnn.StgnnError, match="has been edited"):
        COMMANDS["archive"][1]()


def test_an_archived_forecast_that_has_changed_is_not_scored(site):
    path = next(Path("archive").glob("*.parquet"))
    number = struct.pack("<d", pd.read_parquet(path)["forecast"][0])
    path.write_bytes(path.read_bytes().replace(number, struct.pack("<d", 1.0)))
    with pytest.raises(stgnn.StgnnError, match="cannot be read"):
        stgnn.monitor("model", "network", "archive")


def test_a_manifest_may_change_its_line_endings_and_indentation(site):
    expected = use()
    for path in Path().glob(f"*/{MANIFEST}"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=4), newline="\r\n")
    assert use().equals(expected)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["training"], None),
        (["members"], []),
        (["members", 0, "weight"], 2),
        (["members", 0, "weight"], "x"),
        (["task", "sensors"], ["s000", "s001"]),
        (["task", "targets"], []),
        (["task", "window"], -1),
        (["task", "horizon"], 2),
        (["held_out", "step_sums"], []),
    ],
)
def test_nonsense_in_a_model_without_a_checksum_is_named(site, place, value):
    edit(Path("model", MANIFEST), place, lambda _: value, sealed=False)
    with pytest.raises(stgnn.StgnnError, match="is damaged"):
        use()


@pytest.mark.parametrize("name", ["ingest", "append", "train", "batch", "archive"])
def test_a_folder_from_a_later_stgnn_is_never_written(site, name):
    folder, command, _ = COMMANDS[name]
    edit(next(Path(folder).glob("*.json")), ["format_version"], lambda _: 99)
    before = {path: path.read_bytes() for path in files_here()}
    with pytest.raises(stgnn.StgnnError, match="Upgrade stgnn"):
        command()
    assert {path: path.read_bytes() for path in files_here()} == before


@pytest.mark.parametrize("name", ["ingest", "train"])
def test_a_damaged_folder_can_be_made_again(site, name):
    folder, command, found = COMMANDS[name]
    edit(Path(folder, MANIFEST), ["files"], lambda _: 7)
    command()
    assert len(found())


@pytest.mark.parametrize(
    "harm",
    [
        lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]),
        lambda _: safetensors.torch.save({}),
    ],
)
def test_an_edited_checkpoint_is_not_resumed(harm):
    train_until_a_power_cut()
    Path("model", FILE).write_bytes(harm(Path("model", FILE).read_bytes()))
    with pytest.raises(stgnn.StgnnError, match="is damaged"):
        train(resume=True)
    assert len(train().forecast(NETWORK))
