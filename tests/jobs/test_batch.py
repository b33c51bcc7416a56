import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import stgnn
from stgnn import StgnnError, folders
from stgnn.jobs.batch_tasks import Job
from tests.jobs.helpers import parts_in, run, table_in
from tests.synthetic import START, chain, daily_pattern, fit, network_of

VALUES = daily_pattern(steps=24 * 50)
TEST_FROM, HOUR = "2024-03-11", pd.Timedelta("1h")


@pytest.fixture(scope="module")
def model():
    return fit(network_of(VALUES, chain(5), timezone="Europe/Paris"), test_from=TEST_FROM)


@pytest.fixture(autouse=True)
def _folders(model):
    model.save("model")
    store(VALUES)


def store(values, edges=None, name="network"):
    edges = chain(5) if edges is None else edges
    stgnn.save(network_of(values, edges, timezone="Europe/Paris"), name)


def fresh_table(*arguments, **options):
    stgnn.batch(*arguments, "fresh", **options)
    return table_in("fresh")


def test_rows_are_those_of_forecast_and_the_manifest_counts_them(model):
    times = pd.date_range("2024-03-20 05:00", "2024-04-10", freq="100h", tz="Europe/Paris")
    line = "batch model network --out out --from 2024-03-20T05:00 --to 2024-04-10 --every 100"
    summary = json.loads(run(f"{line} --quantile 0.99 --json").stdout)
    expected = pd.concat([model.forecast("network", at=time, quantiles=[0.99]) for time in times])
    table = table_in("out")
    pd.testing.assert_frame_equal(
        table[expected.columns], expected.reset_index(drop=True), rtol=1e-4
    )

    manifest = json.loads(Path("out/_manifest.json").read_text())
    assert manifest["complete"]
    assert (manifest["rows"], manifest["issues"]) == (summary["rows"], len(times))
    assert manifest["rows"] == len(table)
    assert {part["file"] for part in manifest["parts"]} == set(parts_in("out"))
    assert set(table["model"]) == {manifest["model"]}


def test_a_range_defaults_to_the_times_after_training_and_warns_of_earlier_ones(model, caplog):
    stgnn.batch(model, "network", "out", every=1)
    issued = table_in("out")["issue_time"].drop_duplicates()
    assert issued.iloc[0] == pd.Timestamp(model.fitted.trained_until)
    assert issued.iloc[-1] == model.forecast("network")["issue_time"].iloc[0]
    assert (issued.diff().dropna() == pd.Timedelta("1h")).all()
    assert not caplog.text

    stgnn.batch(model, "network", "early", start="2024-02-01", end="2024-03-02", every=24)
    assert "look better than they are" in caplog.text
    assert table_in("early")["issue_time"].astype(str).unique().tolist() == [
        "2024-03-02 00:00:00+01:00"
    ]


def test_a_rerun_writes_only_missing_and_damaged_parts(model):
    stgnn.batch(model, "network", "out", every=1)
    expected, before = table_in("out"), parts_in("out")
    lost, damaged, *whole = sorted(before)
    Path("out", lost).unlink()
    Path("out", damaged).write_bytes(b"PAR1")
    result = stgnn.batch("model", "network", "out", every=1)
    assert (result.written, result.kept) == (2, len(whole))
    assert all(parts_in("out")[name] == before[name] for name in whole)
    assert table_in("out").equals(expected)


def test_an_append_redoes_only_the_last_part(model):
    store(VALUES[:-3])
    parts = stgnn.batch(model, "network", "out", every=1).written
    store(VALUES)
    result = stgnn.batch(model, "network", "out", every=1)
    assert (result.written, result.kept) == (1, parts - 1)
    assert table_in("out").equals(fresh_table(model, "network", every=1))


def test_a_correction_redoes_each_part_whose_history_holds_it(model):
    stgnn.batch(model, "network", "out", every=1)
    before, corrected = table_in("out"), VALUES.copy()
    end_of_part = json.loads(Path("out/_manifest.json").read_text())["parts"][1]["to"]
    corrected[(pd.Timestamp(end_of_part) - pd.Timestamp(START, tz="UTC")) // HOUR, 2] = 500
    store(corrected)
    result = stgnn.batch(model, "network", "out", every=1)
    assert result.kept
    assert result.written > 1
    assert not table_in("out").equals(before)
    assert table_in("out").equals(fresh_table(model, "network", every=1))


@pytest.mark.parametrize("change", ["model", "edges", "sensor", "quantiles", "range", "every"])
def test_parts_of_another_job_are_never_mixed_in(change, caplog):
    options = {"start": "2024-04-01"}
    stgnn.batch("model", "network", "out", **options)
    before = table_in("out")
    if change == "model":
        fit(stgnn.read("network"), "last-value", test_from=TEST_FROM).save("model")
    store(
        np.c_[VALUES, VALUES[:, 0]] if change == "sensor" else VALUES,
        chain(3) if change == "edges" else None,
    )
    others = {"quantiles": {"quantiles": [0.5]}, "range": {"end": "2024-04-02"}}
    options |= (others | {"every": {"every": 2}}).get(change, {})
    assert stgnn.batch("model", "network", "out", **options).removed
    assert "Removed" in caplog.text
    assert not table_in("out").equals(before)
    assert table_in("out").equals(fresh_table("model", "network", **options))


def test_a_job_keeps_its_model_and_refuses_readings_that_change_under_it(model):
    expected = fresh_table("model", "network", every=1)

    def meddle(done, total):
        if done == 1:
            fit(stgnn.read("network"), "last-value").save("model")
            store(np.r_[VALUES[:-1], VALUES[-1:] + 1])

    result = stgnn.batch("model", "network", "out", every=1, progress=meddle)
    assert ["changed while the job ran" in it["error"] for it in result.failures] == [True]
    assert table_in("out").equals(expected[: result.rows])
    assert not json.loads(Path("out/_manifest.json").read_text())["complete"]


def test_a_part_that_crashes_is_reported_and_the_others_complete(model, monkeypatch):
    write, calls = Job.write, iter(range(100))
    monkeypatch.setattr(Job, "write", lambda *it: write(*it) if next(calls) else 1 / 0)
    result = stgnn.batch(model, "network", "out", every=1)
    assert "ZeroDivisionError" in result.failures[0]["error"]
    assert len(table_in("out")) == result.rows > 0
    assert stgnn.batch(model, "network", "out", every=1).written == 1


def test_many_files_are_told_apart_and_a_bad_one_costs_only_itself():
    readings = pd.DataFrame(VALUES, pd.date_range(START, periods=len(VALUES), freq="h"))
    readings = readings.add_prefix("s00").rename_axis("time")
    model = fit(stgnn.read(readings), "ridge")
    model.save("model")
    Path("south").mkdir()
    files = {"a.csv": readings, "south/a.csv": readings * 2, "b.csv": readings[:-5]}
    for name, table in files.items():
        table.to_csv(name)
    Path("bad.csv").write_text("no,readings\nin,here\n")

    result = run("batch model a.csv bad.csv south/a.csv gone.csv b.csv ./a.csv --out out", code=3)
    assert "Failed: bad.csv" in result.stderr
    manifest = json.loads(Path("out/_manifest.json").read_text())
    assert [it["source"] for it in manifest["failures"]] == ["bad.csv", "gone.csv"]
    table = table_in("out")
    assert set(table["source"]) == set(files)
    for name, rows in table.groupby("source"):
        np.testing.assert_allclose(rows["forecast"], model.forecast(name)["forecast"], rtol=1e-5)

    readings.to_csv("bad.csv")
    result = stgnn.batch("model", [*files, "bad.csv", readings], "out")
    assert (result.written, result.kept, result.failures) == (2, 3, [])


def test_issue_times_without_their_known_ahead_values_are_left_out_and_reported():
    price = np.random.default_rng(0).random(len(VALUES))
    model = fit(network_of(VALUES, price=("known", price)), "ridge", test_from=TEST_FROM)
    model.save("model")
    stgnn.save(network_of(VALUES, price=("known", price)), "network")
    assert 'left out: 3. The known-ahead variable "price"' in (
        run("batch model network --out out --from 2024-04-19", code=3).stderr
    )
    assert table_in("out")["issue_time"].max() == pd.Timestamp("2024-04-19 20:00")

    before = table_in("out")
    stgnn.save(network_of(VALUES, price=("known", np.r_[price[:-1], 9])), "network")
    run("batch model network --out out --from 2024-04-19", code=3)
    assert not table_in("out")["forecast"].equals(before["forecast"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.csv --out out", "no such file"),
        ("network --out out --from 2030-01-01", "no issue time"),
        ("network --out out --from yesterday", "is not a time"),
        ("network --out out --every 0", "--every"),
        ("network --out out --workers 0", "--workers"),
        ("network --out out --workers 1 --scheduler 127.0.0.1", "only one"),
        ("network --out model", "holds a model"),
        ("network --out network/out", "lies in the input"),
        ("network --out mine", "did not write"),
        ("network --out archive", "archive of issued forecasts"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(arguments, cause):
    run("batch model network --out out")
    run("forecast model network --archive archive")
    Path("mine").mkdir()
    Path("mine/mine.parquet").write_text("mine")

    def files():
        return {path: path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}

    before = files()
    assert cause in run(f"batch model {arguments}", code=2).stderr
    assert files() == before


def test_files_that_a_user_adds_to_the_output_are_kept():
    run("batch model network --out out")
    Path("out/20240101T000000.parquet").write_text("mine")
    run("batch model network --out out --quantile 0.5")
    assert Path("out/20240101T000000.parquet").read_text() == "mine"


def test_a_second_command_does_not_touch_a_folder_that_is_being_written(monkeypatch):
    stgnn.batch("model", "network", "out")
    before = parts_in("out")
    monkeypatch.setattr(folders, "LOCK_WAIT_SECONDS", 0.1)
    with FileLock(Path("out", folders.LOCK)), pytest.raises(StgnnError, match="Another command"):
        stgnn.batch("model", "network", "out", every=1)
    assert parts_in("out") == before
