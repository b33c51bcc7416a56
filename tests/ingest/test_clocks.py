"""Readings every few hours, on the local clock or in UTC, through both clock changes."""

import json

import numpy as np
import pandas as pd
import pytest

from stgnn.api.forecaster import Forecaster
from stgnn.folders import MANIFEST
from stgnn.ingest.append import append
from stgnn.ingest.read import read, read_like
from stgnn.network.store import open_network, save
from tests.ingest.helpers import assert_same, notes, times, values
from tests.synthetic import fit

ZONE = "Europe/Berlin"
CLOCKS = ["local", "utc"]


def readings(clock, step="6h", start="2024-03-01", end="2024-11-15", zone=ZONE):
    """Readings that count up. A skipped time is an hour late, and a repeated one is the first."""
    index = pd.date_range(start, end, freq=step, name="time")
    if clock == "utc":
        index = index.tz_localize("UTC").tz_convert(zone)
    else:
        index = index.tz_localize(zone, np.ones(len(index), bool), pd.Timedelta("1h"))
    return pd.DataFrame({"A": np.arange(len(index)) + 0.5, "B": 1.5}, index)


def assert_true_times(network, frame):
    assert times(network) == [time.isoformat(sep=" ") for time in frame.index]
    assert values(network)["A"] == frame["A"].tolist()
    assert not notes(network)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("step", ["90min", "2h", "3h", "8h", "12h"])
@pytest.mark.parametrize("start", ["2024-03-01", "2024-03-30 02:30", "2024-07-01 07:00"])
def test_each_reading_keeps_its_true_time(clock, step, start):
    frame = readings(clock, step, start)
    assert_true_times(read(frame), frame)


def test_times_without_offsets_do_as_well():
    frame = readings("local")
    assert_true_times(read(frame.tz_localize(None), timezone=ZONE), frame)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("zone", ["Europe/London", "America/Santiago", "Australia/Adelaide"])
def test_other_zones_do_as_well(clock, zone):
    frame = readings(clock, zone=zone)
    assert_true_times(read(frame), frame)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("step", ["2h", "6h"])
@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_a_few_rows_of_the_night_of_a_change_keep_to_the_remembered_grid(clock, step, day):
    frame = readings(clock, step)
    source = json.loads(json.dumps(read(frame).source))
    midnight = frame.index.searchsorted(day)
    for first in range(midnight - 1, midnight + 3):
        for count in (1, 2, 4):
            part = frame[first : first + count]
            assert_true_times(read_like(part, source), part)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("start", ["2024-03-01 00:00", "2024-03-01 01:00"])
def test_readings_of_one_season_leave_the_clock_to_the_first_that_show_it(clock, start, tmp_path):
    frame = readings(clock, start=start)
    winter, summer = frame[:"2024-03-30"], frame["2024-03-31":]
    assert_true_times(read_like(summer, read(winter).source), summer)
    save(read(winter), tmp_path)
    for part in (summer[:1], summer[1:2], summer[2:]):
        append(tmp_path, part)
    assert_true_times(open_network(tmp_path), frame)
    assert_same(open_network(tmp_path), read(frame))


@pytest.mark.parametrize(("clock", "other"), [CLOCKS, CLOCKS[::-1]])
def test_a_network_keeps_the_clock_that_its_readings_showed(clock, other, tmp_path):
    save(network := read(readings(clock, zone="Europe/London", end="2024-05-01")), tmp_path)
    changes = append(tmp_path, readings(other, "6h", "2024-05-02", "2024-05-09", "Europe/London"))
    assert open_network(tmp_path).grid == network.grid
    assert "Moved" in changes.notes[0]


def test_rows_without_times_are_counted_on_the_networks_clock(tmp_path):
    frame = readings("local", end="2024-10-29")
    save(read(frame[:"2024-10-25"]), tmp_path)
    append(tmp_path, frame["2024-10-26":].reset_index(drop=True), start="2024-10-26")
    assert_true_times(open_network(tmp_path), frame)


@pytest.mark.parametrize(("clock", "version"), [("local", 2), ("utc", 1)])
def test_only_a_grid_on_the_local_clock_needs_the_newer_format(clock, version, tmp_path):
    save(read(readings(clock)), tmp_path)
    assert json.loads((tmp_path / MANIFEST).read_text())["format_version"] == version


def test_finer_readings_are_summed_up_to_round_local_times():
    network = read(readings("utc", "1h").assign(A=1.0), step="6h", aggregate="sum")
    sums = pd.Series(values(network)["A"], times(network)).dropna()
    assert {label[11:13] for label in sums.index} == {"00", "06", "12", "18"}
    assert sums[sums != 6].to_dict() == {
        "2024-03-31 06:00:00+02:00": 5,
        "2024-10-27 06:00:00+01:00": 7,
    }


@pytest.mark.parametrize("model", ["ridge", "graph-wavenet"])
def test_a_model_forecasts_by_the_local_clock_across_a_change(model):
    frame = readings("local", "2h", "2024-09-01", "2024-11-03")
    frame["A"] = frame["B"] = 50.0 + 40 * (frame.index.hour == 8)
    frame += np.random.default_rng(0).normal(0, 0.1, frame.shape)
    forecaster = fit(read(frame), model, horizon=6, steps=60, test_from="2024-10-30")
    table = forecaster.forecast(frame[:"2024-10-26 22:00"]).query("sensor_id == 'A'")
    assert table["valid_time"].tolist() == frame["2024-10-27":].index[:6].tolist()
    assert table["valid_time"][table["forecast"].idxmax()].hour == 8


@pytest.mark.parametrize("first", ["2024-09-07 12:00", "2024-09-08 12:00"])
def test_days_that_begin_at_a_skipped_midnight_go_back_to_midnight(first, tmp_path):
    hours = readings("utc", "1h", first, "2024-09-12", "America/Santiago")
    save(read(hours, step="1D"), tmp_path)
    stored = open_network(tmp_path)
    assert times(stored)[-1] == "2024-09-12 00:00:00-03:00"
    assert times(read_like(hours, stored.source)) == times(stored)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("step", ["1D", "7D", "MS"])
@pytest.mark.parametrize("zone", [ZONE, "America/New_York", "Australia/Adelaide"])
@pytest.mark.parametrize("start", ["2024-01-01 00:00", "2024-07-01 22:30"])
def test_days_weeks_and_months_keep_their_true_times(clock, step, zone, start, tmp_path):
    frame = readings(clock, step, start, "2025-06-01", zone)
    save(read(frame, timezone=zone), tmp_path)
    stored = open_network(tmp_path)
    assert_true_times(stored, frame)
    assert_true_times(read_like(frame[-3:], stored.source), frame[-3:])
    version = json.loads((tmp_path / MANIFEST).read_text())["format_version"]
    assert version == 1 + stored.grid.in_utc
    assert clock == "utc" or version == 1


@pytest.mark.parametrize("clock", CLOCKS)
def test_days_of_one_season_leave_the_clock_to_the_first_that_shows_it(clock, tmp_path):
    frame = readings(clock, "1D", "2024-03-01 06:00")
    save(read(frame[:30]), tmp_path)
    for part in (frame[30:31], frame[31:-2]):
        append(tmp_path, part)
    append(tmp_path, frame[-2:].reset_index(drop=True), start=frame.index[-2])
    assert_true_times(open_network(tmp_path), frame)


def test_a_model_of_utc_days_that_ends_in_a_repeated_hour_knows_its_last_day(tmp_path):
    frame = readings("utc", "1D", "2024-06-01 01:00")
    fit(read(frame[:"2024-10-27"]), "ridge").save(tmp_path / "model")
    model = Forecaster.load(tmp_path / "model")
    assert model.backtest(frame).start == "2024-10-28 02:00:00+01:00"
