import json
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from stgnn.reports.cards import DASHBOARD_QUESTIONS
from stgnn.reports.text import number
from tests.reports.helpers import NAMES, Visit, chromium, run, write_workspace

pytestmark = pytest.mark.slow
MAP = "Every sensor"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_workspace(tmp_path_factory.mktemp("dashboard") / "work" / "demo")


@pytest.fixture(scope="module")
def server(folder):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        free_port = spare.getsockname()[1]
    command = [sys.executable, "-m", "stgnn", "dashboard", "--json", "--port", str(free_port)]
    with psutil.Popen(command, cwd=folder.parent, stdout=subprocess.PIPE) as process:
        try:
            process.url = json.loads(process.stdout.readline())["url"]
            while process.poll() is None and not listening(process):
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()
        assert process.stdout.read() == b""


def listening(process):
    return [it.laddr.ip for it in process.net_connections() if it.status == psutil.CONN_LISTEN]


@pytest.fixture(scope="module")
def opened(server):
    with chromium() as browser:
        yield Visit(browser, server.url)


@pytest.fixture
def visit(opened, server):
    yield opened
    assert opened.faults == []
    assert opened.page.get_by_test_id("stException").count() == 0
    own = server.url, server.url.replace("http", "ws"), "data:"
    assert [url for url in opened.requests if not url.startswith(own)] == []


def ask(visit, key):
    visit.page.get_by_role("link", name=DASHBOARD_QUESTIONS[key]).click()
    visit.page.get_by_role("heading", name=DASHBOARD_QUESTIONS[key]).wait_for()
    settle(visit)


def settle(visit):
    """Charts are drawn after the script has ended, and replace their older selves later still."""
    visit.page.locator('[data-test-script-state="notRunning"]').wait_for()
    expect(visit.page.locator('[data-stale="true"]')).to_have_count(0)
    visit.page.evaluate("""() => new Promise((done) => {
        const finish = () => { observer.disconnect(); done(); };
        let timer = setTimeout(finish, 500);
        const observer = new MutationObserver(() => {
            clearTimeout(timer);
            timer = setTimeout(finish, 500);
        });
        observer.observe(document.body, {childList: true, subtree: true});
    })""")


def forecasts(folder, *options):
    printed = run("forecast", folder / "model", folder / "network", "--json", *options).stdout
    return pd.DataFrame(json.loads(printed)["forecasts"])


def test_it_listens_on_loopback_alone(server):
    assert listening(server) == ["127.0.0.1"]


def test_a_click_shows_the_command_lines_forecast_under_the_sensors_plain_name(visit, folder):
    ask(visit, "forecast")
    expected = forecasts(folder).query("variable == 'flow'").groupby("sensor_id")["forecast"]
    for sensor in NAMES:
        assert visit.point_at(MAP, sensor).locator("tspan.line").first.text_content() == sensor
        visit.click(MAP, sensor)
        visit.card(sensor).wait_for()
        settle(visit)
        _, values = visit.trace(sensor, "Forecast")
        np.testing.assert_allclose(values, expected.get_group(sensor), rtol=1e-5)
        assert visit.plot(sensor).locator(".scatterlayer .js-line").count() >= 4
        widths = [it.bounding_box()["width"] for it in visit.plot(MAP).locator(".point").all()]
        assert [name for name, it in zip(NAMES, widths, strict=True) if it > 24] == [sensor]
    assert visit.page.locator("img").count() == 0


def test_an_earlier_forecast_has_what_happened_and_downloads(visit, folder):
    ask(visit, "forecast")
    visit.page.get_by_role("button", name="Earlier").click()
    visit.page.locator(".legendtext", has_text="What happened").wait_for()
    settle(visit)
    assert visit.tile("Issue time") == "24 Mar 2024, 20:00"
    rows, expected = visit.download(), forecasts(folder, "--at", "2024-03-24 20:00")
    assert [(row[0].value, row[0].data_type) for row in rows] == [
        (it, "s") for it in expected["sensor_id"]
    ]
    np.testing.assert_allclose([row[5].value for row in rows], expected["forecast"], rtol=1e-6)
    visit.page.get_by_role("button", name="Newest").click()
    visit.page.get_by_text("the newest reading").wait_for()


def test_the_scores_are_the_command_lines(visit, folder):
    ask(visit, "trust")
    printed = run("backtest", folder / "model", folder / "network", "--json").stdout
    scores = json.loads(printed)["variables"]["flow"]
    assert visit.tile("MAE") == number(scores["mae"])
    _, drawn = visit.trace("Error by step", "model")
    np.testing.assert_allclose(drawn, [step["mae"] for step in scores["by_step"]], rtol=1e-5)
    names = visit.card("The worst sensors").locator("td:first-child").all_text_contents()
    assert sorted(names) == NAMES


def test_a_click_on_a_learned_graph_explains_that_sensor(visit):
    ask(visit, "learned")
    for sensor in ("**x**", "007"):
        visit.click("Learned: attention", sensor)
        visit.page.get_by_text(f'The forecast of flow at "{sensor}"').wait_for()
        settle(visit)
    labels = visit.plot("Which neighbours moved it").locator(".ytick text")
    expect(labels.filter(has_text="**x**")).to_have_count(1)
    assert sorted([*labels.all_text_contents(), "007"]) == NAMES
    assert visit.clipped_labels() == []


def test_the_data_and_the_runs_are_shown(visit):
    ask(visit, "data")
    expect(visit.plot("Missing readings").locator(".hm image")).to_have_count(1 + len(NAMES))
    expect(visit.plot("The graph").locator(".scatterlayer .point")).to_have_count(len(NAMES))
    assert visit.clipped_labels() == []
    ask(visit, "runs")
    visit.page.get_by_text("MLflow has no run to compare").wait_for()


def test_the_graph_is_asked_about_under_the_sensors_plain_names(visit):
    ask(visit, "graph")
    expect(visit.plot("Communities").locator(".scatterlayer .point")).to_have_count(len(NAMES))
    visit.page.get_by_text("Which sensors matter most?").click()
    names = visit.card("The sensors that matter most").locator("td:first-child")
    expect(names).to_have_count(len(NAMES))
    settle(visit)
    assert sorted(names.all_text_contents()) == NAMES
    assert visit.page.locator("img").count() == 0
