import os

import pytest

# The tests' tensors are tiny, so more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _no_outside_tracking(tmp_path, monkeypatch):
    """Keep each test's MLflow store, and anything else that it writes, in its own folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
