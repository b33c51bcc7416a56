"""`stgnn doctor`. It must work where DGL or torch does not, so each check has its own process."""

import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import typer

from stgnn.cli.console import Json, print_facts, print_json

PACKAGES = ("stgnn", "torch", "dgl", "pandas", "xarray", "scikit-learn", "mlflow")
CHECKS = {
    "torch": (
        "import torch; from stgnn.training.hardware import has_bfloat16;"
        "print(f'{torch.get_num_threads()} threads, training in',"
        " 'bfloat16' if has_bfloat16() else 'float32')",
        'pip install --force-reinstall "torch==2.13.0"',
    ),
    "dgl": (
        "import torch; from stgnn.graphs.backend import dgl;"
        "assert dgl.ops.copy_u_sum(dgl.graph(([0], [1])), torch.ones(2)).tolist() == [0, 1];"
        "print('passes messages')",
        'on Python 3.11 or 3.12, pip install --force-reinstall --no-deps "dgl==2.1.0"',
    ),
    "tables": (
        "import pandas, pyarrow.parquet, xarray; print('pandas, pyarrow and xarray import')",
        "pip install --force-reinstall pandas pyarrow xarray",
    ),
    "mlflow": (
        "import os; os.environ.setdefault('MLFLOW_DISABLE_TELEMETRY', 'true');"
        "import mlflow, sqlalchemy; print('imports')",
        "pip install --force-reinstall mlflow",
    ),
    "store": (
        "from stgnn.tracking.store import state; print(state())",
        "start the server or free the database. Until then, trainings are saved but not logged",
    ),
}


def doctor(as_json: Json = False) -> None:
    """Check the installation, and say how to mend it.

    The exit code is 1 if something is broken.
    """
    versions = {"python": platform.python_version()} | {name: _version(name) for name in PACKAGES}
    with ThreadPoolExecutor() as pool:
        checks = dict(
            zip(CHECKS, pool.map(lambda check: _run(*check), CHECKS.values()), strict=True)
        )
    healthy = all(check["ok"] for check in checks.values())
    if as_json:
        print_json({"ok": healthy, "versions": versions, "checks": checks})
    else:
        listed = ", ".join(f"{name} {version or 'absent'}" for name, version in versions.items())
        verdicts = {
            name: f"{'ok' if it['ok'] else 'BROKEN'}: {it['detail']}" for name, it in checks.items()
        }
        print_facts({"versions": listed, "system": platform.platform()} | verdicts)
    raise typer.Exit(0 if healthy else 1)


def _run(code: str, mend: str) -> dict[str, object]:
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if done.returncode == 0:
        return {"ok": True, "detail": done.stdout.strip()}
    cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
    cause = cause.rstrip(".")
    return {"ok": False, "detail": f"{cause}. To mend it: {mend}"}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
