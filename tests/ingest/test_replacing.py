"""`ingest` without --append, onto a network that is there."""

import pytest

from stgnn.ingest.read import read
from stgnn.network.store import open_network, save
from tests.ingest.helpers import assert_same, wide
from tests.jobs.helpers import run

OLD = wide(48, step="30min", ids="ABC")


@pytest.fixture(autouse=True)
def _network():
    save(read(OLD), "network")


def ingest(frame, options="", code=0):
    frame.to_csv("new.csv")
    return run(f"ingest new.csv --out network {options}", code).output


@pytest.mark.parametrize(
    ("new", "options"),
    [
        (wide(4, "2024-03-02", "30min", "ABC"), ""),
        (wide(48, "2024-03-01 00:30", "30min", "ABC"), ""),
        (wide(4, "2024-03-02", "30min", "ABD"), ""),
        (wide(4, "2024-03-05", "30min", "AB"), "--timezone Asia/Tokyo --step 1h"),
    ],
)
def test_a_forgotten_append_loses_no_history_unless_replace_is_given(new, options):
    assert "from 2024-03-01 00:00:00, which would be lost" in " ".join(
        ingest(new, options, 2).split()
    )
    assert_same(open_network("network"), read(OLD))
    ingest(new, f"{options} --replace")
    assert open_network("network").grid.label(0).startswith(str(new.index[0]))


@pytest.mark.parametrize(
    ("new", "options"),
    [
        (-OLD, ""),
        (-wide(96, step="30min", ids="ABC"), ""),
        (-OLD[10:], ""),
        (-wide(4, "2024-03-02", "30min", "XYZ"), ""),
        (-OLD, "--timezone America/Denver"),
        (-OLD[1:], "--step 2h"),
    ],
)
def test_any_other_ingest_replaces_the_network(new, options):
    ingest(new, options)
    assert open_network("network").dataset["value"].max() < 0


def test_append_and_replace_exclude_each_other():
    assert "Give one" in " ".join(ingest(OLD, "--append --replace", 2).split())
