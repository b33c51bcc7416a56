import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
from typer.testing import CliRunner

import stgnn
from stgnn.cli.app import app
from stgnn.tracking.store import DEFAULTS
from tests.synthetic import chain, daily_pattern, network_of

NETWORK = network_of(daily_pattern(), chain(5))
TRAIN = "train network --out second --model ridge --horizon 3 --max-steps 2 --register flow"


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def train(model="ridge", *, steps=24 * 16, **options):
    """Fit to the first steps of the network."""
    return stgnn.Forecaster(model, horizon=3).fit(NETWORK.before(steps), max_steps=8, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def mlflow_process(arguments, folder):
    """Run a server of MLflow's command line on loopback, and give its address."""
    port, log = free_port(), folder / "server.log"
    command = [sys.executable, "-m", "mlflow", *arguments, "--host", "127.0.0.1", "-p", str(port)]
    environment = os.environ | DEFAULTS
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
        while not _answers(address):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(address):
    with suppress(requests.RequestException):
        return requests.get(f"{address}/health", timeout=5).ok
    return False
