"""A network with awkward names, and a browser that notes all that a page does."""

import io
import os
import re
import shutil
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import TimeoutError as PageTimeout
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import stgnn
from stgnn.cli.app import app
from tests.synthetic import daily_pattern, fit

NAMES = sorted(["<img src=x onerror=alert(1)>", "**x**", "=1+1", "007", "</script>%{x}$a$"])
ZONE, TEST_FROM = "Asia/Tokyo", "2024-03-21"
QUIET = [
    *("--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


def awkward_network():
    """Two targets of different sizes, with coordinates, a time zone and a unit."""
    flow = daily_pattern(sensors=len(NAMES))
    times = pd.date_range("2024-03-01", periods=len(flow), freq="h", tz=ZONE)
    readings = {"time": times.repeat(len(NAMES)), "sensor_id": NAMES * len(flow)}
    readings |= {"flow": flow.ravel(), "share": daily_pattern(seed=1).ravel() / 1000}
    places = {
        "latitude": [35.6, 35.7, 35.62, 35.68, 35.65],
        "longitude": np.linspace(139, 139.2, 5),
    }
    network = stgnn.read(
        pd.DataFrame(readings),
        sensors=pd.DataFrame({"sensor_id": NAMES} | places),
        target=["flow", "share"],
        timezone=ZONE,
    )
    flow = network.dataset["flow"].assign_attrs(units="<b>cars</b>/h")
    return replace(network, dataset=network.dataset.assign(flow=flow))


def write_workspace(folder):
    network = awkward_network()
    stgnn.save(network, folder / "network")
    fit(network, test_from=TEST_FROM, spatial="gat").save(folder / "model")
    return folder


def run(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def cells(content):
    """The rows of a workbook, without its header."""
    return list(openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows(min_row=2))


@contextmanager
def chromium():
    if (path := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


class Visit:
    """An open page. Far from the machine's own time zone, so that a shifted time would show."""

    def __init__(self, browser, url):
        size = {"width": 1400, "height": 1000}
        self.page = page = browser.new_page(viewport=size, timezone_id="America/Lima")
        self.requests, self.faults = [], []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("websocket", lambda socket: self.requests.append(socket.url))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        # A request that the page's policy blocks shows only here.
        page.on("console", lambda it: "Security Policy" in it.text and self.faults.append(it.text))
        page.goto(url)

    def card(self, title):
        """The visible card with this title, in the report or the dashboard."""
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator('.card, [class*="st-key-card-"]').filter(has=heading)

    def plot(self, title):
        plot = self.card(title).locator(".js-plotly-plot")
        plot.locator(".main-svg").first.wait_for()
        return plot

    def trace(self, title, name):
        """The x and y that Plotly has drawn."""
        script = """(plot, name) => {
            const trace = plot._fullData.find((it) => it.name === name);
            return [Array.from(trace.x), Array.from(trace.y)];
        }"""
        return self.plot(title).evaluate(script, name)

    def point_at(self, title, sensor):
        """Move the mouse to a sensor of a map."""
        marker = self.plot(title).locator(".scatterlayer .point").nth(NAMES.index(sensor))
        # The label of a sensor on the way may name this one too, as a neighbour.
        named = re.compile(f"^{re.escape(sensor)}")
        label = self.plot(title).locator(".hovertext").filter(has_text=named)
        # A chart that is drawn again forgets the mouse, until it moves.
        for _ in range(20):
            marker.scroll_into_view_if_needed()
            box = marker.bounding_box()
            x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
            self.page.mouse.move(x, y - 40)
            self.page.mouse.move(x, y, steps=3)
            with suppress(PageTimeout):
                label.wait_for(timeout=5000)
                return label
        pytest.fail(f"{title} shows no label for {sensor}.")

    def click(self, title, sensor):
        self.point_at(title, sensor)
        self.page.mouse.down()
        self.page.mouse.up()

    def tile(self, label):
        name = self.page.locator(".label").get_by_text(label, exact=True)
        return self.page.locator(".tile:visible").filter(has=name).locator(".value").text_content()

    def download(self):
        with self.page.expect_download() as download:
            self.page.get_by_text("Download as xlsx").click()
        return cells(download.value.path().read_bytes())

    def clipped_labels(self):
        return self.page.evaluate("""() => [...document.querySelectorAll(".js-plotly-plot")]
            .flatMap((plot) => {
                const frame = plot.getBoundingClientRect();
                return [...plot.querySelectorAll("text")].filter((text) => {
                    const box = text.getBoundingClientRect();
                    return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1
                        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1);
                }).map((text) => text.textContent);
            })""")
