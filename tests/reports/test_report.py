import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.api.report import report
from stgnn.cli.console import PlainConsole
from stgnn.reports.workbook import workbook
from tests.reports.helpers import NAMES, ZONE, cells, run, write_workspace
from tests.synthetic import chain, daily_pattern, fit, network_of, with_values


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_workspace(tmp_path_factory.mktemp("report"))


def words(path="report.html"):
    """The page without its scripts."""
    return Path(path).read_text("utf-8").partition("<script")[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out notes.csv", "ends with .html"),
        ("--sensor nowhere", 'no sensor "nowhere"'),
        ("--at 2030-01-01", "nothing to forecast from"),
        ("--tiles https://127.0.0.1/map.png", "not an address of map tiles"),
        ("--tiles javascript:{z}{x}{y}", "not an address of map tiles"),
        ("--archive nowhere", "nowhere"),
    ],
)
def test_a_mistake_is_named_and_the_old_report_stays(folder, options, cause):
    Path("report.html").write_text("old")
    result = run("report", folder / "model", folder / "network", *options.split(), code=2)
    assert cause in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"report.html": "old"}


@pytest.mark.slow
def test_the_report_is_logged_and_ranks_only_runs_on_the_same_data():
    network = network_of(daily_pattern(), chain(5))
    other = with_values(network, daily_pattern(seed=1))
    for name, data in [("seasonal-profile", other), ("last-value", network), ("stid", network)]:
        model = stgnn.Forecaster(name, horizon=3).fit(data, max_steps=12, out=name)
    stgnn.save(network, "network")
    printed = json.loads(run("report", "stid", "network", "--json").stdout)
    logged = Path("mlartifacts", model.run_id, "artifacts", "report.html")
    assert logged.stat().st_size == printed["bytes"]
    board = words().partition("The MLflow runs")[2].partition("</table>")[0]
    assert board.index("(this model)") < board.index(">stid<") < board.index(">last-value<")
    assert "seasonal-profile" not in board
    assert "Learning curves" in words()


def test_the_monitors_scores_and_alerts_are_shown():
    values = daily_pattern(missing=0)
    values[-30:, 4] = np.nan
    network = network_of(values, chain(5))
    fit(network, "ridge", test_from="2024-03-18").save("model")
    stgnn.save(network, "network")
    stgnn.forecast("model", network, at="2024-03-24 12:00", archive="archive")
    run("report", "model", "network", "--archive", "archive")
    result = stgnn.monitor("model", network, "archive")
    assert f">{result.scores['mae'].item():.4g}<" in words().partition("Live scores")[2]
    assert "Alert: Silent for longer than their usual gaps: &#34;s004&#34;" in words()


@pytest.mark.parametrize(
    ("sensors", "step", "horizon"), [(1, "1h", 1), (3, "1D", 7), (3, "1MS", 3), (2, "10s", 3)]
)
def test_any_step_and_size_gets_every_view(sensors, step, horizon):
    network = network_of(daily_pattern(200, sensors), step=step)
    report(fit(network, "ridge", horizon=horizon), network, track=False)
    for title in ("Every sensor", "Error by step", "Missing readings", "Which inputs moved it"):
        assert title in words()


@pytest.mark.slow
def test_a_report_on_two_thousand_sensors_stays_under_15_megabytes():
    network = network_of(daily_pattern(160, 2000), step="5min")
    network.dataset["sensor"] = [f"Motorway detector {number:04}" for number in range(2000)]
    model = fit(network, "last-value", horizon=12)
    assert report(model, network, track=False).stat().st_size < 15e6
    assert "Download as xlsx" in words()


def test_the_workbook_keeps_ids_as_text_and_times_on_the_local_clock():
    names = [*NAMES, "{=1+1}", "http://127.0.0.1/", "<r><t>x</t></r>", "1e5", "@SUM(1)", " a "]
    time = pd.Timestamp("2024-03-05 08:00", tz=ZONE)
    table = pd.DataFrame({"sensor_id": names, "valid_time": time, "forecast": 1.5})
    rows = cells(workbook(table))
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in names]
    assert not any(row[0].hyperlink for row in rows)
    assert [cell.value for cell in rows[0][1:]] == [datetime(2024, 3, 5, 8), 1.5, ZONE]


def test_awkward_names_stay_plain_in_the_terminal(folder, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "200")
    for command in ("forecast", "backtest"):
        by = ["--by", "sensor"] * (command == "backtest")
        printed = run(command, folder / "model", folder / "network", *by).stdout
        assert [name for name in NAMES if name not in printed] == []
    PlainConsole().print("[red]a\x1b[2Jb")
    assert capsys.readouterr().out == "[red]a\\x1b[2Jb\n"
