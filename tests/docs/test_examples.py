"""Each section's fenced blocks run in order, as they are written, in a folder of their own."""

import re
import shutil
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

import duckdb
import mlflow.pyfunc
import pandas
import pytest
from mlflow.pyfunc.scoring_server import invocations

import stgnn
from stgnn.models import MODELS
from stgnn.nn.spatial import BLOCKS
from stgnn.tracking.sources import locate
from tests.docs.files import lengthened, write_files
from tests.docs.pages import ROOT, SECTIONS
from tests.docs.shell import RUN_ELSEWHERE, run_crontab, run_script


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("manual")):
        write_files()
    return folder


@pytest.fixture(autouse=True)
def _small_budgets(monkeypatch):
    fit = stgnn.Forecaster.fit

    def briefly(self, *data, **options):
        return fit(self, *data, **options | {"time_limit": None, "max_steps": 2})

    monkeypatch.setattr(stgnn.Forecaster, "fit", briefly)
    for verb, cuts in {"tune": {"trials": 2, "max_steps": 2}, "compare": {"seeds": 1}}.items():
        module = import_module(f"stgnn.api.{verb}")
        monkeypatch.setattr(module, verb, partial(with_cuts, getattr(module, verb), cuts))


def with_cuts(verb, cuts, *arguments, **options):
    return verb(*arguments, **options | cuts | {"track": False})


@pytest.fixture(autouse=True)
def _plug_ins_are_forgotten(monkeypatch):
    for registry in (MODELS, BLOCKS):
        monkeypatch.setattr(registry, "_added", {})


@pytest.mark.parametrize("section", [it for it in SECTIONS if it.blocks], ids=str)
def test_the_examples_run(section, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    if re.search(r"ingest (?!.*--append).*--out network|incoming", section.code):
        for made in ("network", "model", "archive", "mlartifacts"):  # It starts from nothing.
            shutil.rmtree(made)
        Path("mlflow.db").unlink()
    for language, text in section.blocks:
        match language:
            case "sh":
                run_script(text)
            case "crontab":
                run_crontab(text)
            case "python":
                exec(compile(text, str(section), "exec"), names_for(text))
            case "csv":
                read_sample(text, by_a_command="readings.csv" in section.code)
            case "json":
                serve(text)
            case _:
                pytest.fail(f'Nothing runs a block in "{language}". Label it, or add a case here.')


def names_for(text):
    """A whole program brings its own. A fragment may use those of the README's."""
    if "import stgnn\n" in text:
        return {}
    modules = {"stgnn": stgnn, "pandas": pandas, "duckdb": duckdb}
    model = stgnn.Forecaster.load("model")
    return modules | {"network": stgnn.read("network"), "model": model, "start": 0, "stop": 24}


def read_sample(text, by_a_command):
    if text.startswith("source,target"):
        Path("edges.csv").write_text(text)
        assert len(stgnn.read("readings.csv", edges="edges.csv").edges) == text.count("\n") - 1
        return
    Path("readings.csv").write_text(lengthened(text))
    if not by_a_command:
        assert all(sensor in text for sensor in stgnn.read("readings.csv").sensors.index)


def serve(request):
    model = mlflow.pyfunc.load_model(locate("models:/sensors@champion").folder)
    answer = invocations(request, "application/json", model, model.metadata.get_input_schema())
    assert answer.status == 200, answer.response


@pytest.mark.parametrize(("pattern", "test"), RUN_ELSEWHERE.items())
def test_what_is_only_parsed_here_has_a_test_that_runs_it(pattern, test):
    path, name = test.split("::")
    assert f"def {name}(" in (ROOT / path).read_text()
    assert any(re.search(pattern, section.code, re.MULTILINE) for section in SECTIONS)
