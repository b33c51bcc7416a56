"""Time the report and the dashboard in Chromium, on a model and a network of yours.

    python benchmarks/views.py MODEL NETWORK

A change of view is timed from the click until the server has finished and every figure is drawn.
"""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

from stgnn.reports.cards import QUESTIONS

STGNN = [sys.executable, "-m", "stgnn"]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
DRAWN = """() => !document.querySelector(`[data-stale=true], [data-testid=stSkeleton],
        [data-test-script-state]:not([data-test-script-state=notRunning])`)
    && [...document.querySelectorAll('[data-testid=stPlotlyChart], [data-figure]')]
        .every((chart) => !chart.offsetParent || chart.querySelector('.main-svg'))"""


@contextmanager
def timed(title: str, page: Page | None = None) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if page:
        page.wait_for_function(DRAWN)
    print(f"| {title} | {time.perf_counter() - start:.1f} s |", flush=True)


def click_a_sensor(page: Page, title: str) -> None:
    heading = page.locator("h3").nth(1)
    before, box = heading.text_content(), page.locator(".point").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
    page.locator(".hovertext").wait_for()
    with timed(title, page):
        page.mouse.down()
        page.mouse.up()
        heading.filter(has_not_text=before).wait_for()


def report(page: Page, model: str, network: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "report.html")
        with timed("Report: write"):
            subprocess.run([*STGNN, "report", model, network, "--out", out], check=True)
        with timed("Report: open, and draw all", page):
            page.goto(out.as_uri())
        click_a_sensor(page, "Report: click a sensor")


def dashboard(page: Page, model: str, network: str) -> None:
    command = [*STGNN, "dashboard", model, network, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            url = urlsplit(json.loads(server.stdout.readline())["url"])
            while server.poll() is None and socket.socket().connect_ex((url.hostname, url.port)):
                time.sleep(0.1)
            explore(page, url.geturl())
        finally:
            server.terminate()


def explore(page: Page, url: str) -> None:
    with timed("Dashboard: first load, until the map shows"):
        page.goto(url)
        page.locator(".point").first.wait_for()
    with timed("Dashboard: then, until the other pages are prepared", page):
        pass
    first, *others = QUESTIONS.values()
    for question in [*others, first]:
        with timed(f"Dashboard: {question}", page):
            page.get_by_role("link", name=question).click()
            page.get_by_role("heading", name=question).wait_for()
    click_a_sensor(page, "Dashboard: click a sensor")
    with timed("Dashboard: an earlier issue time", page):
        page.get_by_role("button", name="Earlier").click()
        page.locator(".legendtext", has_text="What happened").wait_for()
    with timed("Dashboard: explain that forecast", page):
        page.get_by_role("link", name=QUESTIONS["learned"]).click()
        page.get_by_text("Which inputs moved it").wait_for()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("network")
    asked = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(600_000)
        for part in (report, dashboard):
            part(page, asked.model, asked.network)
