"""The last commit as its users get it: in a new environment, and run far from the checkout.

Each case installs all the dependencies, so these are not part of `make test`.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest

from stgnn.reports.cards import DASHBOARD_QUESTIONS
from tests.reports.helpers import Visit, chromium

ROOT = Path(__file__).parents[1]
OUTSIDE = {
    name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MLFLOW"))
}


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, env=OUTSIDE, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    # From a clone, since setuptools would add whatever an earlier build left in the checkout.
    run("git", "clone", ROOT, "source", cwd=folder)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./source", cwd=folder)
    shutil.rmtree(folder / "source")
    return next(folder.glob("stgnn-*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def stgnn(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    options = "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(folder / "bin/pip", "install", *options, request.param(folder), cwd=folder)
    yield folder / "bin/stgnn"
    shutil.rmtree(folder)  # It takes gigabytes.


@pytest.fixture(scope="module")
def demo(stgnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    run(stgnn, "doctor", cwd=folder)
    run(stgnn, "demo", "--time-limit", "15", cwd=folder)
    return folder / "demo"


def test_the_demo_forecasts_and_reports(demo):
    assert "1 Courthouse Lane" in (demo / "forecast.csv").read_text()
    with chromium() as browser:
        visit = Visit(browser, (demo / "report.html").as_uri())
        assert visit.plot("Every sensor").locator(".scatterlayer .point").count() >= 21
        assert visit.faults == []


def test_the_dashboard_draws_every_view(stgnn, demo):
    command = [stgnn, "dashboard", "--json"]
    with psutil.Popen(command, cwd=demo.parent, env=OUTSIDE, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            while not any(it.status == psutil.CONN_LISTEN for it in server.net_connections()):
                assert server.poll() is None
                time.sleep(0.1)
            with chromium() as browser:
                visit = Visit(browser, url)
                for question in DASHBOARD_QUESTIONS.values():
                    visit.page.get_by_role("link", name=question).click()
                    visit.page.get_by_role("heading", name=question).wait_for()
                    visit.page.locator('[data-test-script-state="notRunning"]').wait_for()
                    assert visit.page.get_by_test_id("stException").count() == 0, question
                    visit.page.locator(".js-plotly-plot .main-svg").first.wait_for()
                assert visit.faults == []
        finally:
            server.terminate()


def test_a_packaged_pipeline_runs_every_stage(stgnn, tmp_path):
    text = run(stgnn, "run", "demo", "--print", cwd=tmp_path)
    (tmp_path / "short.yaml").write_text(text.replace("time_limit: 60", "time_limit: 10"))
    stages = json.loads(run(stgnn, "run", "short.yaml", "--json", cwd=tmp_path))["stages"]
    assert {stage["status"] for stage in stages.values()} == {"done"}
    assert (tmp_path / "demo/report.html").stat().st_size
