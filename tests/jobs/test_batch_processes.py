"""Batch jobs in real processes, some of which are killed. All servers are on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

import stgnn
from stgnn.jobs import cluster
from tests.jobs.helpers import parts_in, table_in
from tests.synthetic import chain, daily_pattern, fit, network_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A model, a network of many parts, and the table that one unbroken process gives."""
    folder = tmp_path_factory.mktemp("job")
    network = network_of(daily_pattern(steps=6000), chain(5))
    stgnn.save(network, folder / "network")
    fit(network.before(500)).save(folder / "model")
    stgnn.batch(folder / "model", folder / "network", folder / "out", every=1)
    return folder / "model", folder / "network", table_in(folder / "out")


@contextmanager
def process(*arguments):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)]) as started:
        try:
            yield started
        finally:
            started.kill()


def wait_until(condition, *alive):
    deadline = time.monotonic() + 300
    while not condition():
        assert all(it.poll() is None for it in alive)
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_killed_job_leaves_a_table_and_a_rerun_completes_it(job):
    model, network, expected = job
    with process("stgnn", "batch", model, network, "--out", "out", "--every", 1) as running:
        wait_until(lambda: len(parts_in("out")) >= 2 and any(Path("out").glob(".*/.*")), running)
    done = parts_in("out")
    assert not json.loads(Path("out/_manifest.json").read_text())["complete"]
    assert table_in("out").equals(expected[: len(table_in("out"))])

    result = stgnn.batch(model, network, "out", every=1)
    assert result.kept == len(done)
    assert result.written
    assert parts_in("out").items() > done.items()
    assert table_in("out").equals(expected)
    assert not any(path.is_dir() for path in Path("out").iterdir())


def test_local_workers_give_the_same_table_and_listen_only_on_loopback(job):
    model, network, expected = job
    hosts = set()

    def look(done, total):
        for one in [me := psutil.Process(), *me.children(recursive=True)] if done == 1 else []:
            hosts.update(it.laddr.ip for it in one.net_connections() if it.status == "LISTEN")

    result = stgnn.batch(model, [network, "gone.csv"], "out", every=1, workers=2, progress=look)
    assert ["no such file" in it["error"] for it in result.failures] == [True]
    assert table_in("out").equals(expected)
    assert hosts == {"127.0.0.1"}


def test_a_job_on_a_scheduler_survives_the_loss_of_a_worker(job):
    from distributed import Client

    model, network, expected = job
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", "scheduler.json"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(process("dask", "scheduler", *local, "--port", 0))
        workers = {
            name: stack.enter_context(
                process("dask", "worker", *local, "--no-nanny", "--nthreads", 1, "--name", name)
            )
            for name in ("one", "two")
        }
        wait_until(Path("scheduler.json").exists, scheduler)
        client = stack.enter_context(Client(scheduler_file="scheduler.json"))
        client.wait_for_workers(2, timeout=300)

        def kill_a_busy_worker(done, total):
            if done == 1:
                busy = next(address for address, tasks in client.processing().items() if tasks)
                workers.pop(client.scheduler_info()["workers"][busy]["name"]).kill()

        address = client.scheduler.address
        result = stgnn.batch(
            model, network, "out", every=1, scheduler=address, progress=kill_a_busy_worker
        )
        assert len(client.nthreads()) == len(workers) == 1
    assert not result.failures
    assert table_in("out").equals(expected)


def test_a_scheduler_that_is_not_there_is_named(job, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(stgnn.StgnnError, match="Cannot reach a Dask scheduler"):
            stgnn.batch(*job[:2], "out", scheduler=address)
