import numpy as np
import pandas as pd
import pytest

from stgnn.errors import StgnnError
from stgnn.ingest import placing
from stgnn.ingest.read import read
from tests.ingest.helpers import assert_same, notes, times, values, wide

BERLIN = "Europe/Berlin"


def series(stamps, readings=None):
    return pd.DataFrame({"time": stamps, "A": readings or range(len(stamps))})


@pytest.mark.parametrize(
    "format",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H.%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
        "%a %b %d %H:%M:%S %Y",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
    ],
)
def test_dates_are_read_in_any_usual_spelling(file, format):
    frame = wide(60, "2024-03-11")
    assert_same(read(file(frame.to_csv(date_format=format))), read(frame))


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": "%d-%b-%y", "Hour": "%H"},
        {"Time": "%H:%M", "Date": "%Y-%m-%d"},
        {"date": "%Y%m%d", "time": "%H%M"},
        {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H"},
        {"Minute": "%M", "Hour": "%H", "Day": "%d", "Month": "%B", "Year": "%Y"},
        {"time": "%Y-%m-%d %H:%M", "year": "%Y", "hour": "%H"},
    ],
)
def test_the_time_may_be_in_several_columns(file, columns):
    frame = wide(60)
    split = frame.assign(**{name: frame.index.strftime(part) for name, part in columns.items()})
    assert_same(read(file(split.to_csv(index=False))), read(frame))


def test_columns_of_unknown_names_can_be_named_as_the_time(file):
    path = file("j,mo,t,s,A\n2024,3,1,23,1\n2024,3,1,24,2\n")
    assert times(read(path, time=["j", "mo", "t", "s"])) == [
        "2024-03-01 23:00:00",
        "2024-03-02 00:00:00",
    ]


def test_a_spreadsheet_may_leave_out_midnight(file):
    assert (
        times(read(file("time,A\n13/03/2024 23:00,1\n14/03/2024,2\n")))[1] == "2024-03-14 00:00:00"
    )


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_epoch_numbers_are_utc_in_any_unit(file, per_second):
    path = file(
        series([(1_700_000_000 + 60 * n) * per_second for n in range(3)]).to_csv(index=False)
    )
    assert times(read(path, timezone=BERLIN))[2] == "2023-11-14 23:15:20+01:00"


def test_spreadsheet_day_numbers_are_named_with_their_option(file):
    path = file("date,A\n45352,1\n45352.0416667,2\n")
    with pytest.raises(StgnnError, match="--time-format excel"):
        read(path)
    assert times(read(path, time_format="excel"))[1] == "2024-03-01 01:00:00"


def test_day_or_month_first_is_asked_for_where_no_date_shows_it(file):
    path = file("time,A\n01/02/2024,1\n02/02/2024,2\n")
    with pytest.raises(StgnnError, match=r'"01/02/2024".*--day-first or --month-first'):
        read(path)
    assert read(path, day_first=True).grid.step == "1D"
    assert read(path, day_first=False).grid.step == "1MS"
    other = file("time,A\n13/02/2024,3\n", "other.csv")
    assert read([path, other]).steps == 13


def test_a_year_of_two_digits_that_may_come_first_is_asked_about(file):
    path = file("time,A\n24-03-01,1\n24-03-02,2\n24-03-03,3\n")
    with pytest.raises(StgnnError, match="year may come first"):
        read(path)
    assert times(read(path, time_format="%y-%m-%d"))[0] == "2024-03-01 00:00:00"


def test_offsets_give_the_same_instants_however_they_are_written():
    stamps = ["2024-03-01T00:00Z", "2024-03-01 06:30+05:30", "2024-02-29 21:00:00 -0500"]
    network = read(series(stamps))
    assert (network.grid.timezone, values(network)["A"]) == ("UTC", [0, 1, 2])
    assert times(read(series(stamps), timezone=BERLIN))[0] == "2024-03-01 01:00:00+01:00"


def test_times_with_and_without_offsets_do_not_mix():
    with pytest.raises(StgnnError, match="row 2: some times"):
        read(series(["2024-03-01T00:00Z", "2024-03-01 01:00"]))
    with pytest.raises(StgnnError, match="--timezone"):
        read([wide(zone="UTC"), wide(start="2024-03-05")])


@pytest.mark.parametrize("night", ["2024-03-30 20:00", "2024-10-26 20:00"])
@pytest.mark.parametrize("layout", ["wide", "newest first", "long", "sorted by clock"])
def test_clock_changes_lose_and_shift_nothing(night, layout):
    true = wide(60, night, "15min", zone=BERLIN)
    local = true.tz_localize(None)
    written = {
        "wide": local,
        "newest first": local[::-1],
        "long": local.reset_index().melt("time", var_name="sensor"),
        "sorted by clock": local.sort_index(kind="stable"),
    }
    assert_same(read(written[layout], timezone=BERLIN), read(true))


def test_a_repeated_hour_in_rows_of_no_order_is_refused():
    local = wide(60, "2024-10-26 20:00", "15min", zone=BERLIN).tz_localize(None)
    with pytest.raises(StgnnError, match=r"twice.*Sort the rows"):
        read(local.sample(frac=1, random_state=0), timezone=BERLIN)
    with pytest.raises(StgnnError, match=r"clocks went back.*--timezone"):
        read(local)


def test_a_reading_at_a_time_that_never_was_is_named():
    frame = series(["2024-03-31 00:00", "2024-03-31 01:00", "2024-03-31 02:00", "2024-03-31 04:00"])
    with pytest.raises(StgnnError, match=r"row 3.*2024-03-31 02:00.*--skipped-times"):
        read(frame, timezone=BERLIN)
    assert values(read(frame, timezone=BERLIN, skipped_times="drop"))["A"] == [0, 1, None, 3]
    assert values(read(frame, timezone=BERLIN, skipped_times="shift"))["A"] == [0, 1, 2, 3]
    assert read(frame.assign(A=[0, 1, None, 3]), timezone=BERLIN).steps == 4


@pytest.mark.parametrize("zone", [None, BERLIN])
@pytest.mark.parametrize(
    ("frequency", "step"),
    [
        ("7min", "7min"),
        ("1D", "1D"),
        ("W", "7D"),
        ("MS", "1MS"),
        ("ME", "1ME"),
        ("QS", "3MS"),
        ("YS", "12MS"),
    ],
)
def test_calendar_steps_keep_their_own_times(frequency, step, zone):
    frame = wide(40, "2023-03-01 06:30", frequency, zone=zone).drop_duplicates()
    network = read(frame.drop(frame.index[5]))
    assert network.grid.step == step
    assert times(network) == [time.isoformat(sep=" ") for time in frame.index]


def test_a_jittered_reading_lands_at_the_next_grid_time_and_never_before():
    random = np.random.default_rng(0)
    rows = wide(200, step="5min").reset_index().melt("time", var_name="sensor")
    rows["time"] += pd.to_timedelta(random.integers(-40, 40, len(rows)), "s")
    network = read(rows)
    right = rows.groupby([rows["time"].dt.ceil("5min"), "sensor"])["value"].mean().unstack()
    assert_same(network, read(right.asfreq("5min")))
    assert "Moved" in notes(network)


def test_one_sensor_off_the_grid_does_not_move_the_others():
    network = read([wide(ids="ABCDEFGHIJKL"), wide(start="2024-03-01 00:07", ids="Z")])
    assert values(network)["A"][0] == 0.5
    assert values(network)["Z"][:2] == [None, 0.5]


@pytest.mark.parametrize("rule", ["mean", "sum"])
def test_a_longer_step_takes_the_readings_up_to_its_time(rule, monkeypatch):
    monkeypatch.setattr(placing, "MERGED_AT_ONCE", 10)
    frame = wide(48, "2024-03-01 00:15", "15min")
    right = frame.resample("1h", closed="right", label="right").agg(rule)
    assert_same(read(frame, step="1h", aggregate=rule), read(right))


def test_a_sum_that_lacks_a_reading_is_missing_and_not_too_low():
    frame = series(pd.date_range("2024-03-01 00:30", periods=4, freq="30min"), [1, 2, 3, None])
    assert values(read(frame, step="1h", aggregate="sum"))["A"] == [3, None]
    assert values(read(frame, step="1h", aggregate="partial-sum"))["A"] == [3, 3]


def test_daily_sums_follow_the_local_day_over_a_clock_change():
    frame = wide(71, "2024-03-30 01:00", zone=BERLIN) * 0 + 1
    assert values(read(frame, step="1D", aggregate="sum"))["A"] == [24, 23, 24]


@pytest.mark.parametrize(
    ("year", "mend"), [("2204", {"until": "2025"}), ("1970", {"since": "2020"})]
)
def test_a_mistyped_year_is_named_and_makes_no_grid(file, year, mend):
    path = file(wide(step="5min").to_csv().replace("2024-03-01 01:00", f"{year}-03-01 01:00"))
    with pytest.raises(StgnnError, match=f"line 14: the time {year}-03-01.*--{next(iter(mend))}"):
        read(path)
    assert read(path, **mend).steps == 48


def test_two_periods_years_apart_are_no_mistake():
    assert read([wide(start="2021-01-01"), wide(start="2024-01-01")]).steps == 3 * 8760 + 48


def test_a_date_whose_midnight_is_skipped_is_still_that_day():
    network = read(wide(4, "2024-09-06", "1D"), timezone="America/Santiago")
    assert values(network)["A"] == [0.5, 2.5, 4.5, 6.5]


def test_inputs_are_averaged_where_the_target_is_summed():
    frame = wide(4, "2024-03-01 00:30", "30min", ids=["A", "heat"])
    network = read(frame, step="1h", aggregate="sum", past="heat")
    assert (values(network)["A"], values(network, "heat")["A"]) == ([3, 11], [2.5, 6.5])
