import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from stgnn.api.report import report
from stgnn.reports.text import number
from tests.reports.helpers import NAMES, Visit, chromium, run, write_workspace

pytestmark = pytest.mark.slow
AT, MAP, TILE_COLOUR = "2024-03-23 06:00", "Every sensor", (200, 230, 200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_workspace(tmp_path_factory.mktemp("report"))
    report(folder / "model", folder / "network", folder / "report.html", at=AT, track=False)
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def opened(browser, folder):
    visit = Visit(browser, (folder / "report.html").as_uri())
    visit.plot("Learned: attention")
    return visit


@pytest.fixture
def visit(opened):
    if opened.page.input_value("#variable") != "flow":
        opened.page.select_option("#variable", "flow")
        opened.plot("Learned: attention")
    yield opened
    assert opened.faults == []
    assert [url for url in opened.requests if not url.startswith(("file:", "data:"))] == []


@pytest.fixture(scope="module")
def forecasts(folder):
    printed = run("forecast", folder / "model", folder / "network", "--at", AT, "--json").stdout
    return pd.DataFrame(json.loads(printed)["forecasts"]).set_index(["variable", "sensor_id"])


def test_points_lines_and_cells_are_drawn(visit):
    for title in (MAP, "Error by sensor", "The graph", "Learned: adaptive adjacency"):
        plot = visit.plot(title)
        boxes = [point.bounding_box() for point in plot.locator(".scatterlayer .point").all()]
        assert len({round(box["x"]) for box in boxes if box["width"] > 4}) == len(NAMES)
        assert plot.locator(".js-line").count() >= len(NAMES) - 1
    assert visit.plot("Error by step").locator(".scatterlayer .js-line").count() == 3
    assert visit.plot("Missing readings").locator(".hm image").count() == 1 + len(NAMES)
    assert visit.plot("Error by hour and weekday").locator(".hm image").count() == 1
    assert visit.plot("Which neighbours moved it").locator(".bars .point").count() == len(NAMES) - 1
    assert visit.clipped_labels() == []


@pytest.mark.parametrize("sensor", NAMES)
def test_a_click_shows_the_command_lines_forecast_under_the_sensors_plain_name(
    visit, forecasts, sensor
):
    label = visit.point_at(MAP, sensor)
    assert label.locator("tspan.line").first.text_content() == sensor
    visit.click(MAP, sensor)
    rows = forecasts.loc[[("flow", sensor)]]
    for trace, column in {"Forecast": "forecast", "q0.1": "q0.1", "q0.9": "q0.9"}.items():
        times, values = visit.trace(sensor, trace)
        np.testing.assert_allclose(values, rows[column], rtol=1e-5)
    assert [time[:16] for time in times] == [time[:16] for time in rows["valid_time"]]
    assert visit.plot(sensor).locator(".js-fill").first.bounding_box()["height"] > 1
    assert visit.card("The worst sensors").get_by_role("cell", name=sensor, exact=True).count() == 1
    assert visit.page.locator("img").count() == 0


def test_the_chart_has_units_local_time_and_what_happened(visit, folder):
    visit.page.select_option("#sensor", "007")
    plot = visit.plot("007")
    assert plot.locator(".ytitle").text_content() == "flow (<b>cars</b>/h)"
    assert plot.locator(".xtitle").text_content() == "Local time (Asia/Tokyo)"
    run("export", folder / "network", "--out", "readings.csv")
    readings = pd.read_csv("readings.csv", dtype={"sensor_id": str}).query("sensor_id == '007'")
    readings = readings.set_index(readings["time"].str[:16])["flow"]
    for trace, first in [("Readings", "2024-03-21 19:00"), ("What happened", "2024-03-23 07:00")]:
        times, values = visit.trace("007", trace)
        times = [time[:16].replace("T", " ") for time in times]
        assert times[0] == first
        np.testing.assert_allclose(np.array(values, float), readings.reindex(times), rtol=1e-5)


def test_the_slider_colours_the_map_by_each_step(visit, forecasts):
    plot = visit.plot(MAP)
    rail = plot.locator(".slider-rail-touch-rect")
    for step, place in [(3, rail.bounding_box()["width"] - 2), (1, 2)]:
        rail.click(position={"x": place, "y": 8}, force=True)
        plot.get_by_text(f"Step {step}: Sat 23 Mar 2024, 0{6 + step}:00").wait_for()
        colours = plot.evaluate("(plot) => Array.from(plot._fullData.at(-1).marker.color)")
        expected = forecasts.loc["flow"].query("step == @step")["forecast"]
        np.testing.assert_allclose(colours, expected, atol=0.006)


@pytest.mark.parametrize("variable", ["flow", "share"])
def test_the_scores_of_each_variable_are_the_command_lines(visit, folder, variable):
    printed = run("backtest", folder / "model", folder / "network", "--json").stdout
    scores = json.loads(printed)["variables"][variable]
    visit.page.select_option("#variable", variable)
    assert visit.tile("MAE") == number(scores["mae"])
    assert visit.tile("Interval coverage") == f"{scores['coverage']:.1%}"
    for name, expected in {"model": scores, **scores["baselines"]}.items():
        _, drawn = visit.trace("Error by step", name)
        np.testing.assert_allclose(drawn, [step["mae"] for step in expected["by_step"]], rtol=1e-5)


def test_the_forecast_downloads_as_a_workbook(visit, forecasts):
    rows = visit.download()
    assert {(row[0].value, row[0].data_type) for row in rows} == {(name, "s") for name in NAMES}
    np.testing.assert_allclose([row[5].value for row in rows], forecasts["forecast"], rtol=1e-6)


@pytest.fixture
def tile_server():
    picture, asked = io.BytesIO(), []
    Image.new("RGB", (256, 256), TILE_COLOUR).save(picture, "PNG")

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(picture.getvalue())

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_tiles_come_from_the_server_that_was_named_and_from_no_other(
    browser, folder, tile_server, tmp_path
):
    origin, asked = tile_server
    run("report", folder / "model", folder / "network", "--tiles", origin + "/{z}/{x}/{y}.png")
    assert asked == []
    visit = Visit(browser, (tmp_path / "report.html").as_uri())
    plot = visit.plot(MAP)
    visit.plot("Learned: attention")
    visit.page.wait_for_load_state("networkidle")
    pixels = np.array(Image.open(io.BytesIO(plot.screenshot())))[..., :3]
    assert (pixels == TILE_COLOUR).all(axis=-1).mean() > 0.5
    assert plot.locator(".scatterlayer .point").count() == len(NAMES)
    # The first sensor, at 35.6° N and 139° E, lies in this tile.
    tile = plot.locator('image[*|href$="/11/1814/807.png"]').bounding_box()
    point = plot.locator(".scatterlayer .point").first.bounding_box()
    for start, size in [("x", "width"), ("y", "height")]:
        assert 0 < point[start] + point[size] / 2 - tile[start] < tile[size]
    assert visit.faults == []
    assert [it for it in visit.requests if not it.startswith((origin, "file:", "data:"))] == []
    visit.page.close()
