import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import stgnn
from stgnn.jobs import archive
from stgnn.network.grid import TimeGrid
from tests.jobs.helpers import parts_in, run, table_in
from tests.synthetic import daily_pattern, fit, network_of, with_values

VALUES = daily_pattern(steps=24 * 60)
NETWORK = network_of(VALUES, timezone="Asia/Tokyo")


@pytest.fixture(scope="module")
def model():
    return fit(NETWORK, "ridge", test_from="2024-03-15")


@pytest.fixture(autouse=True)
def _folders(model):
    model.save("model")
    stgnn.save(NETWORK, "network")


def ending(ago):
    """The network, moved so that its newest reading is about that old."""
    now = pd.Timestamp.now("UTC").tz_convert(None).floor("h")
    origin = now - pd.Timedelta(ago) - pd.Timedelta(hours=NETWORK.last_reading)
    return replace(NETWORK, grid=TimeGrid(origin, "1h", "Asia/Tokyo"))


def test_the_archive_holds_what_was_issued_in_the_columns_of_a_batch(model):
    times = ["2024-03-20 08:00", "2024-03-20 09:00", "2024-04-25 00:00"]
    issued = [stgnn.forecast("model", "network", at=time, archive="archive") for time in times]
    table = table_in("archive")
    assert table[issued[0].columns].equals(pd.concat(issued, ignore_index=True))
    stgnn.batch(model, "network", "out")
    assert table.dtypes.equals(table_in("out").dtypes)
    assert set(table["model"]) == set(table_in("out")["model"])


def test_issuing_twice_keeps_the_first_forecast_of_each_model(model, caplog):
    first = stgnn.forecast(model, NETWORK, archive="archive")
    stgnn.forecast("model", "network", archive="archive")
    assert "keeps that first one" not in caplog.text
    stgnn.forecast(model, with_values(NETWORK, VALUES * 2), archive="archive")
    assert "keeps that first one" in caplog.text
    assert table_in("archive")["forecast"].equals(first["forecast"])

    stgnn.forecast(fit(NETWORK, "last-value"), NETWORK, archive="archive")
    assert table_in("archive")["model"].value_counts().tolist() == [len(first)] * 2


def test_adding_and_monitoring_touch_only_recent_parts(model):
    for time in pd.date_range("2024-03-16", periods=3, freq="12D"):
        stgnn.forecast(model, NETWORK, at=time, archive="archive")
    old = parts_in("archive")
    for name in old:
        Path("archive", name).write_text("unreadable")
    stgnn.forecast(model, NETWORK.before(-2 + len(VALUES)), archive="archive")
    assert stgnn.monitor(model, NETWORK, "archive", last=24).scores["scored"].sum()
    assert parts_in("archive").items() > old.items()
    with pytest.raises(stgnn.StgnnError, match="cannot be read"):
        stgnn.forecast(model, NETWORK, at="2024-03-16", archive="archive")


def test_commands_that_add_at_once_lose_nothing(model):
    times = pd.date_range("2024-03-20", periods=6, freq="h")
    with ThreadPoolExecutor(6) as pool:
        tables = pool.map(lambda at: stgnn.forecast(model, NETWORK, at=at, archive="a"), times)
    assert len(table_in("a")) == sum(map(len, tables))


def test_a_write_that_fails_leaves_the_archive_whole(model, monkeypatch):
    stgnn.forecast(model, NETWORK, at="2024-03-20 08:00", archive="archive")
    before, write_draft = table_in("archive"), archive.write_draft

    def fill_the_disk(folder, tables):
        write_draft(folder, tables[:1])
        assert table_in("archive").equals(before)
        raise OSError("No space left on device")

    monkeypatch.setattr(archive, "write_draft", fill_the_disk)
    run("forecast model network --at 2024-03-20T09:00 --archive archive --out out.csv", code=2)
    assert table_in("archive").equals(before)
    assert len(pd.read_csv("out.csv")) == len(before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model network --archive archive --quantile 0.5", "cannot take"),
        ("model network --archive archive --out archive/now.parquet", "among its parts"),
        ("model network --archive out", "batch job's output"),
        ("model network --archive model", "Change --archive"),
        ("utc_model utc --archive archive", "time zone"),
        ("model network --max-age 30", "takes a duration"),
    ],
)
def test_a_mistake_is_named_and_changes_no_part(arguments, cause):
    run("forecast model network --at 2024-04-01 --archive archive")
    run("batch model network --out out")
    stgnn.save(utc := network_of(VALUES, timezone="UTC"), "utc")
    fit(utc, "last-value").save("utc_model")
    before = parts_in("archive"), parts_in("out")
    assert cause in run(f"forecast {arguments}", code=2).stderr
    assert (parts_in("archive"), parts_in("out")) == before


@pytest.mark.parametrize(
    ("ago", "options", "stale"),
    [("0h", "", False), ("5h", "", True), ("5h", "--max-age 1D", False)],
)
def test_forecast_says_when_its_newest_reading_is_stale(ago, options, stale):
    stgnn.save(ending(ago), "network")
    result = run(f"forecast model network --json {options}")
    assert json.loads(result.stdout)["stale"] is stale
    assert ("newest reading is stale" in result.stderr) is stale


def test_a_stale_feed_is_an_alert_once_the_archive_has_been_live(model):
    def alerts(**options):
        return [it.kind for it in stgnn.monitor(model, ending("5h"), "a", **options).alerts]

    stgnn.forecast(model, ending("6h"), archive="a")
    assert alerts() == []
    assert alerts(max_age="4h") == ["stale"]
    stgnn.forecast(model, ending("0h"), archive="a")
    assert alerts() == ["stale"]
    assert alerts(max_age="1D") == []
