"""A command that is killed, or cannot write, loses nothing, and a second try completes it."""

import os
import resource
import shutil
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

import stgnn
from stgnn import folders
from tests.faults.site import COMMANDS, files_here, train

NOBODY = 65534
watchers = []
sys.addaudithook(lambda *event: watchers and watchers[0](*event))


def left_by_a_kill(site, command):
    """Run a command, and copy the site at each change to it, as kill -9 would leave it then."""
    copies, states = [], set()

    def watch(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (opens or event in ("os.rename", "os.remove")) or isinstance(arguments[0], int):
            return
        path, empties = Path(arguments[0]).absolute(), opens and arguments[2] & os.O_TRUNC
        if not path.is_relative_to(site):
            return
        overwrites = bool(empties) and path.exists() and ".stgnn-" not in path.name
        if (state := frozenset([overwrites, *files_here()])) not in states:
            states.add(state)
            watchers.clear()
            copies.append(shutil.copytree(site, site.with_name(f"killed {len(copies)}")))
            if empties:
                (copies[-1] / path.relative_to(site)).write_bytes(b"half")
            watchers.append(watch)

    watchers.append(watch)
    try:
        command()
    finally:
        watchers.clear()
    return copies


@contextmanager
def room_for(size):
    """No file can grow past this many bytes."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@contextmanager
def read_only(site):
    """Work in a copy that may only be read. Root may write anywhere, so it becomes another user."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(site, folder, dirs_exist_ok=True)
        for path in (Path(), *Path().rglob("*")):
            path.chmod(0o555)
        if is_root := not os.getuid():
            os.setresuid(NOBODY, NOBODY, 0)
        try:
            yield
        finally:
            if is_root:
                os.setresuid(0, 0, 0)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_leaves_the_old_or_the_new_and_a_second_try_completes(site, name, monkeypatch):
    _, command, found = COMMANDS[name]
    old, copies, new = found(), left_by_a_kill(site, command), found()
    assert len(copies) >= 2
    assert not new.equals(old)
    count = len(files_here())
    monkeypatch.setattr(folders, "ABANDONED_SECONDS", -1)
    for copy in copies:
        with chdir(copy):
            # A batch job's old parts go before its new ones come.
            assert found().equals(old) or found().equals(new) or (name == "batch" and found().empty)
            train(resume=True) if name == "train" else command()
            assert found().equals(new)
            assert len(files_here()) == count


@pytest.mark.parametrize("size", [0, 400, 2500])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_named_and_leaves_all_as_it_was(site, name, size):
    _, command, found = COMMANDS[name]
    old, files = found(), files_here()
    with pytest.raises(stgnn.StgnnError, match=r"Cannot write .*Make room"), room_for(size):
        command()
    assert found().equals(old)
    assert files_here() == files


@pytest.mark.parametrize("name", COMMANDS)
def test_a_read_only_folder_is_named_and_can_be_read(site, name):
    out, command, found = COMMANDS[name]
    command()  # The other user may not be able to import what it needs.
    before = found()
    with read_only(site):
        with pytest.raises(stgnn.StgnnError, match=f"(?i)permission.*{out}|{out}.*permission"):
            command()
        assert found().equals(before)


def test_a_file_that_is_replaced_stays_private_and_a_link_stays_a_link(site):
    Path("table.csv").chmod(0o600)
    Path("latest.csv").symlink_to("table.csv")
    stgnn.forecast("model", "network", out="latest.csv")
    assert Path("latest.csv").is_symlink()
    assert "2024-03-07 23:00" in Path("table.csv").read_text()
    assert Path("table.csv").stat().st_mode & 0o777 == 0o600
