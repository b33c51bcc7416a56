import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import stgnn
from stgnn.tracking.history import runs
from tests.synthetic import chain, daily_pattern, fit, network_of

pytestmark = pytest.mark.slow
NETWORK = network_of(daily_pattern(), chain(5))
THREADS_AFTER_FIT = """
from pathlib import Path
import stgnn

try:
    stgnn.Forecaster("stid", horizon=3).fit("network", max_steps=2, track=False)
finally:
    print("Threads:", *(name.read_text() for name in Path("/proc/self/task").glob("*/comm")))
"""


def train(options):
    return torchrun(f"-m stgnn train network --out model --horizon 3 --json {options}")


def torchrun(program):
    stgnn.save(NETWORK, "network")
    launcher = "torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d"
    command = f"-m {launcher} --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 {program}"
    return subprocess.run(
        [sys.executable, *command.split()],
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )


def test_two_processes_learn_what_one_does_from_batches_twice_as_large():
    exact = {"dropout": 0, "outages": 0, "precision": "float32"}
    settings = " ".join(f"--set {name}={value}" for name, value in exact.items())
    result = train(f"--model graph-wavenet --max-steps 30 --batch-size 8 {settings}")
    assert result.returncode == 0, result.stderr
    described, alone = json.loads(result.stdout), fit(NETWORK, steps=30, batch_size=16, **exact)
    assert runs()["run_id"].tolist() == [described["run_id"]]
    assert described["held_out"]["scored"] == alone.inspect()["held_out"]["scored"]
    assert stgnn.Forecaster.load("model").forecast(NETWORK)["forecast"].tolist() == pytest.approx(
        alone.forecast(NETWORK)["forecast"].tolist(), rel=1e-3
    )


def test_auto_runs_under_a_time_limit_with_a_block_that_has_its_own_loss():
    result = train("--time-limit 25 --max-steps 60 --spatial gae")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["members"]


def test_no_thread_of_the_group_is_left_to_abort_a_process_as_it_exits():
    Path("script.py").write_text(THREADS_AFTER_FIT)
    result = torchrun("script.py")
    assert result.stdout.count("Threads:") == 2, result.stderr
    assert "gloo" not in result.stdout
