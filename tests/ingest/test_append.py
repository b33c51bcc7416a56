import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from stgnn import folders
from stgnn.errors import StgnnError
from stgnn.ingest.append import append
from stgnn.ingest.read import read
from stgnn.network import store
from stgnn.network.store import NETWORK_FORMAT, open_network, save
from tests.ingest.helpers import assert_same, links, values, wide


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_BLOCK_STEPS", 8)
    return tmp_path / "network"


def counts(changes):
    return changes.added, changes.corrected, changes.unchanged


def test_the_newer_value_wins_a_blank_never_erases_and_changes_are_counted(folder, file):
    save(read(file("time,B,C\n2024-01-02,1,2\n2024-01-03,,4\n")), folder)
    late = file("time,C,A,B\n2024-01-01,9,,\n2024-01-02,2,,\n2024-01-03,5,7,3\n2024-01-05,,8,\n")
    changes = append(folder, late)
    assert (counts(changes), changes.new_sensors, changes.new_steps) == ((4, 1, 1), ["A"], 3)
    right = {
        "A": [None, None, 7, None, 8],
        "B": [None, 1, 3, None, None],
        "C": [9, 2, 5, None, None],
    }
    assert values(open_network(folder)) == right
    files = set(folder.iterdir())
    assert counts(append(folder, late)) == (0, 0, 6)
    assert set(folder.iterdir()) == files


@pytest.mark.parametrize("seed", range(5))
def test_parts_appended_in_any_order_equal_the_whole(folder, seed):
    random = np.random.default_rng(seed)
    frame = wide(40, "2024-03-15", ["1D", "1h", "MS"][seed % 3], "ABCDE", "Europe/Berlin")
    rows = frame.reset_index().melt("time", var_name="sensor")
    first = rows[(rows["sensor"] == "C") & rows["time"].isin(frame.index[15:25])]
    save(read(first), folder)
    for _, part in rows.drop(first.index).groupby(random.integers(0, 5, len(rows) - len(first))):
        append(folder, part)
    assert_same(open_network(folder), read(rows))


@pytest.mark.parametrize("rule", ["mean", "sum"])
def test_a_step_that_arrives_in_pieces_is_made_of_all_of_them(folder, rule):
    frame = wide(17, step="15min")
    save(read(frame[:6], step="1h", aggregate=rule), folder)
    for start, stop in [(6, 7), (7, 8), (7, 8), (8, 15), (15, 17), (8, 15)]:
        append(folder, frame[start:stop])
    assert_same(open_network(folder), read(frame, step="1h", aggregate=rule))


def test_a_repeated_hour_that_arrives_row_by_row_overwrites_nothing(folder):
    true = wide(14, "2024-10-27 00:00", "30min", zone="Europe/Berlin")
    local = true.tz_localize(None)
    save(read(local[:3], timezone="Europe/Berlin"), folder)
    for row in range(3, 14):
        for _ in range(2):
            append(folder, local[row : row + 1])
    assert_same(open_network(folder), read(true))


def test_a_new_sensor_gets_its_place_and_links_from_the_first_tables(folder):
    sensors = pd.DataFrame(
        {"id": ["A", "B", "C"], "x": [0, 1, 2], "y": 0, "road": ["a", None, "c"]}
    )
    edges = pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"]})
    save(read(wide(), sensors=sensors, edges=edges), folder)
    append(folder, wide(ids="C"))
    assert_same(open_network(folder), read([wide(), wide(ids="C")], sensors=sensors, edges=edges))
    append(folder, wide(ids="C"), sensors=sensors[2:].assign(x=5), edges=edges[1:].assign(weight=2))
    assert open_network(folder).sensors["x"].tolist() == [0, 1, 5]
    assert links(open_network(folder)) == [("A", "B", 1), ("B", "C", 2)]


def test_a_weather_forecast_can_be_appended_alone(folder):
    save(read([wide(4), wide(4, ids=["rain", "wind"])], known="rain"), folder)
    assert counts(append(folder, wide(6, ids=["rain", "wind"]))) == (2, 0, 4)
    assert (open_network(folder).steps, open_network(folder).last_reading) == (6, 3)


@pytest.mark.parametrize(
    ("readings", "options", "message"),
    [
        (wide(1, "2204-03-03"), {}, "2204-03-03.*--until"),
        (wide(1, "1970-01-01"), {}, "1970-01-01.*--since"),
        (wide(step="5min"), {}, "every 5min"),
        (wide(), {"step": "2h"}, "cannot change"),
        (wide(), {"timezone": "UTC"}, "cannot change"),
        (wide(), {"past": "value"}, "only one of"),
        (wide(), {"graph": "nearest"}, "needs coordinates"),
        (wide().assign(A="x").assign(B=["1"] * 47 + ["?!"]), {}, "not a number"),
    ],
)
def test_a_refused_append_changes_nothing(folder, readings, options, message):
    save(read(wide()), folder)
    with pytest.raises(StgnnError, match=message):
        append(folder, readings, **options)
    assert_same(open_network(folder), read(wide()))


def test_there_must_be_a_network_to_append_to(folder):
    with pytest.raises(StgnnError, match="no network"):
        append(folder, wide())
    assert not folder.exists()


def test_many_appends_leave_no_more_files_than_one_save(folder, tmp_path):
    frame = wide(20)
    save(read(frame[:2]), folder)
    for row in range(2, 20):
        append(folder, frame[row : row + 1])
    save(read(frame), tmp_path / "whole")
    assert len(list(folder.iterdir())) == len(list((tmp_path / "whole").iterdir()))


def test_writers_at_once_lose_nothing_and_readers_see_whole_states(folder):
    save(read(wide(20) * 0), folder)
    with ThreadPoolExecutor(3) as pool:
        writes = [
            pool.submit(append, folder, wide(20, ids=["A", "B", f"N{n}"]) * 0 + n) for n in range(6)
        ]
        while not all(write.done() for write in writes):
            seen = open_network(folder).readings(["value"], 0, 20)[:, :2]
            assert len(np.unique(seen)) == 1
    assert [write.result().new_sensors for write in writes] == [[f"N{n}"] for n in range(6)]
    assert len(open_network(folder).sensors) == 8


def test_a_second_writer_that_cannot_wait_says_so(folder, monkeypatch):
    save(read(wide()), folder)
    monkeypatch.setattr(folders, "LOCK_WAIT_SECONDS", 0.05)
    with NETWORK_FORMAT.writing(folder), pytest.raises(StgnnError, match="Another command"):
        append(folder, wide())


# Forks for each copy of the network, and kills itself at the nth change to the copy's folder.
KILLER = """
import os, signal, sys
from stgnn.ingest.append import append

def die_at(count, folder):
    def hook(event, arguments):
        nonlocal count
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove")) and folder in str(arguments[0]):
            if (count := count - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

file, *copies = sys.argv[1:]
for count, folder in enumerate(copies):
    if not os.fork():
        die_at(count, folder)
        append(folder, file)
        os._exit(0)
    print(status := os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    if status >= 0:
        break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_at_any_point_it_leaves_the_old_state_or_the_new_and_a_retry_completes(folder, file):
    save(old := read(wide(10)), folder)
    path = file((-wide(10, "2024-03-01 05:00", ids="AC")).to_csv())
    copies = [shutil.copytree(folder, folder.with_name(f"copy {n}")) for n in range(30)]
    append(folder, path)
    new = open_network(folder)
    run = subprocess.run(
        [sys.executable, "-c", KILLER, path, *copies], capture_output=True, text=True
    )
    *killed, finished = map(int, run.stdout.split())
    assert (set(killed), finished) == ({-signal.SIGKILL}, 0), run.stderr
    states = set()
    for copy in copies[: len(killed)]:
        states.add((found := open_network(copy)).steps)
        assert_same(found, old if found.steps == old.steps else new)
        append(copy, path)
        assert_same(open_network(copy), new)
        assert len(list(copy.glob("*.stgnn-*"))) == len(list(folder.glob("*.stgnn-*")))
    assert states == {old.steps, new.steps}


def test_the_same_file_twice_changes_no_averaged_input(folder):
    frame = wide(17, step="15min", ids=["A", "heat"])
    save(read(frame[:7], step="1h", past="heat"), folder)
    append(folder, frame[7:])
    assert counts(append(folder, frame[7:]))[:2] == (0, 0)
    assert_same(open_network(folder), read(frame, step="1h", past="heat"))


def test_a_sensors_next_file_finds_it_by_the_remembered_rule(folder, file):
    save(read([file(wide(2, ids=["count"]).to_csv(), f"{id}/2024-03.csv") for id in "AB"]), folder)
    append(folder, file("time,count\n2024-03-01 02:00,7\n", "B/2024-04.csv"))
    append(folder, pd.DataFrame({"time": ["2024-03-01 02:00"], "station": "A", "count": 5}))
    assert values(open_network(folder), "count") == {"A": [0.5, 1.5, 5], "B": [0.5, 1.5, 7]}


def test_another_graph_can_replace_one_that_had_options_of_its_own(tmp_path):
    save(read(wide(), graph="correlation", rebuild_every=4, neighbours=1), tmp_path)
    append(tmp_path, wide(), graph="none")
    recipe = open_network(tmp_path).recipe
    assert (recipe.builder, recipe.rebuild_every, recipe.neighbours) == ("none", None, 1)
