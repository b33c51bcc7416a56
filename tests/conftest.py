import os
import signal
import sys
from pathlib import Path

import pytest

# The tests' tensors are tiny, so more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Fixtures of any scope train models, and none may reach the developer's own store.
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

MAIN = sys.modules["__main__"]
SLOW = [
    "cli",
    "dashboards",
    "docs/test_examples.py",
    "faults",
    "forecasting/test_auto.py",
    "forecasting/test_intervals.py",
    "forecasting/test_warm_start.py",
    "ingest/test_clocks.py",
    "ingest/test_round_trip.py",
    "jobs",
    "models/test_contract.py",
    "models/test_further_models.py",
    "models/test_paths.py",
    "reports",
    "tracking",
    "training",
]
"""Left out of `make quick`, beside the tests that are marked one by one."""


def pytest_collection_modifyitems(items):
    slow = [Path(__file__).parent / place for place in SLOW]
    for item in items:
        if any(item.path.is_relative_to(place) for place in slow):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Keep each test's MLflow store, and anything else that it writes, apart."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _own_main(monkeypatch):
    """Streamlit leaves its script as `__main__`, which a process spawned later would run."""
    monkeypatch.setitem(sys.modules, "__main__", MAIN)
