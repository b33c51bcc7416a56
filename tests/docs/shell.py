"""Runs the manual's command lines, in this process where it can."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from mlflow.models.cli import commands as mlflow_models
from torch.distributed.run import get_args_parser
from typer.testing import CliRunner

from stgnn.cli.app import app
from tests.docs.pages import ROOT
from tests.docs.reference import COMMANDS

SERVING, DASK = "tests/tracking/test_serving.py", "tests/jobs/test_batch_processes.py"
RUN_ELSEWHERE = {
    "^make demo": ".ci/test_installs.py::test_the_demo_forecasts_and_reports",
    "stgnn dashboard": "tests/dashboards/test_browser.py::test_it_listens_on_loopback_alone",
    "--workers": f"{DASK}::test_local_workers_give_the_same_table_and_listen_only_on_loopback",
    "--scheduler": f"{DASK}::test_a_job_on_a_scheduler_survives_the_loss_of_a_worker",
    "^torchrun": (
        "tests/training/test_torchrun.py::"
        "test_two_processes_learn_what_one_does_from_batches_twice_as_large"
    ),
    "^(mlflow models serve|curl)": (
        f"{SERVING}::test_a_request_may_be_csv_or_parquet_and_may_set_the_time_and_quantiles"
    ),
}
"""Servers, clusters and installs, and the test that runs each. Here they are only parsed."""
ONLY_PARSED = "^make |^python .*benchmarks"
"""The tests themselves, and benchmarks, which take minutes."""
PLACEHOLDERS = {"H": "3", "V": "2024-03-10", "T": "2024-03-12"}


def run_script(text):
    for line in text.replace("\\\n", " ").splitlines():
        for command in line.split(" && "):
            words = [PLACEHOLDERS.get(it, it) for it in shlex.split(command, comments=True)]
            if any(re.search(it, command) for it in (*RUN_ELSEWHERE, ONLY_PARSED)):
                _parse(*words)
            elif words:
                _run(*words)


def run_crontab(text):
    jobs = re.findall(r"^(?:[\d*/,-]+ +){5}(.*?)(?: >>.*)?$", text, re.MULTILINE)
    assert len(jobs) == len(re.findall(r"^(?!\w+=).", text, re.MULTILINE))
    run_script("\n".join(jobs).replace("/srv/sensors/", ""))


def _run(program, *words):
    if program in ("mkdir", "cp"):
        subprocess.run([program, *words], check=True)
        return
    assert program == "stgnn", f"Add {program} here, or name its test in RUN_ELSEWHERE."
    words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
    words = [str(it) for word in words for it in (Path().glob(word) if "/*" in word else [word])]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, f"stgnn {shlex.join(words)}\n{result.output}"
    if target:
        Path(target).write_text(result.stdout)


def _parse(program, *words):
    """Fail on a command or an option that the program does not have."""
    match Path(program).name, list(words):
        case "stgnn", [name, *options]:
            COMMANDS[name].make_context(name, options)
        case "torchrun", options:
            launch = get_args_parser().parse_args(options)
            _run(launch.training_script, *launch.training_script_args)
        case "mlflow", ["models", name, *options]:
            mlflow_models.commands[name].make_context(name, options)
        case "make", targets:
            subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
        case "curl", [*_, body]:
            assert Path(body.removeprefix("@")).is_file()
        case "python", ["-m", script, *options] | [script, *options]:
            # Run as a script, a benchmark would find the others beside it.
            with patch.object(sys, "path", [*sys.path, str(ROOT / "benchmarks")]):
                module = import_module(script.removesuffix(".py").replace("/", "."))
            source = Path(module.__file__).read_text()
            assert [it for it in options if it.startswith("--") and f'"{it}"' not in source] == []
        case _:
            raise AssertionError(f"Nothing checks {program} {shlex.join(words)}.")
