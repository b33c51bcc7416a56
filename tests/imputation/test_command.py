import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import stgnn
from stgnn.cli.app import app
from tests.ingest.helpers import notes
from tests.synthetic import daily_pattern, ids, values_of

VALUES = daily_pattern(200, 3)


@pytest.fixture(autouse=True)
def _network(_own_folder):
    times = pd.date_range("2024-03-28", periods=200, freq="h", tz="Europe/Berlin", name="time")
    Path("sensors.csv").write_text("id,x,y\ns000,0,0\ns001,4,0\ns002,0,4\n")
    stgnn.save(stgnn.read(pd.DataFrame(VALUES, times, ids(3)), sensors="sensors.csv"), "network")


def impute(*words):
    return CliRunner().invoke(app, ["impute", "network", *words], catch_exceptions=False)


def test_the_table_is_that_of_export_with_the_gaps_filled():
    output = impute("--out", "filled.csv").stdout
    stgnn.export(stgnn.read("network"), "plain.csv")
    table, plain = (pd.read_csv(name, dtype=str) for name in ("filled.csv", "plain.csv"))
    table.loc[table.pop("value_imputed") == "true", "value"] = None
    assert table.equals(plain)
    assert f"{np.isnan(VALUES).sum()} imputed, 0 left blank" in output
    assert "1 step" in output


@pytest.mark.parametrize("file", ["filled.csv", "filled.parquet", "filled.nc"])
def test_estimates_become_readings_only_on_request(file):
    impute("--out", file)
    again = stgnn.read(file, timezone="Europe/Berlin")
    np.testing.assert_array_equal(values_of(again), VALUES)
    assert '--ignore "value_imputed"' in notes(again)
    kept = stgnn.read(file, timezone="Europe/Berlin", ignore="value_imputed")
    assert np.isfinite(values_of(kept)).all()


def test_naming_the_mark_as_an_input_lets_no_estimate_in():
    again = stgnn.read(stgnn.impute("network").table, target="value", past="value_imputed")
    np.testing.assert_array_equal(values_of(again), VALUES)


def test_a_file_for_each_sensor_lets_no_estimate_in():
    for sensor, rows in stgnn.impute("network").table.groupby("sensor_id"):
        rows.drop(columns="sensor_id").to_csv(f"{sensor}.csv", index=False)
    again = stgnn.read([f"{sensor}.csv" for sensor in ids(3)], target="value")
    np.testing.assert_allclose(values_of(again), VALUES)


def test_a_name_without_its_unit_finds_the_variable_beside_its_mark():
    rows = stgnn.impute("network").table.rename(columns=lambda it: it.replace("value", "NO2 (ppb)"))
    np.testing.assert_array_equal(stgnn.read(rows, target="no2").dataset["no2"], VALUES)


def test_appending_the_table_adds_no_estimate():
    impute("--out", "filled.csv")
    stgnn.append("network", "filled.csv")
    np.testing.assert_array_equal(values_of(stgnn.read("network")), VALUES)


def test_marks_that_a_spreadsheet_translated_do_not_let_estimates_in():
    impute("--out", "filled.csv")
    text = Path("filled.csv").read_text()
    Path("filled.csv").write_text(text.replace("true", "WAHR").replace("false", "FALSCH"))
    with pytest.raises(stgnn.StgnnError, match="other words than true and false"):
        stgnn.read("filled.csv")


@pytest.mark.parametrize("named", [{}, {"target": "value"}])
def test_marks_are_heeded_in_a_dataset_on_time_and_sensor(named):
    table = stgnn.impute("network").table
    table["time"] = table["time"].dt.tz_convert(None)
    dataset = table.set_index(["time", "sensor_id"]).to_xarray()
    np.testing.assert_array_equal(values_of(stgnn.read(dataset, **named)), VALUES)
    kept = stgnn.read(dataset, ignore="*_imputed", **named)
    assert np.isfinite(values_of(kept)).all()
    assert kept.variables("target") == ["value"]


@pytest.mark.parametrize("headings", [("VALUE", "VALUE_IMPUTED"), ("Value", "Value Imputed")])
def test_marks_are_found_under_retyped_headings(headings):
    rows = stgnn.impute("network").table.set_axis(["sensor_id", "time", *headings], axis=1)
    np.testing.assert_array_equal(values_of(stgnn.read(rows)), VALUES)


def test_a_column_of_numbers_is_no_mark_whatever_its_name():
    rows = stgnn.impute("network").table.assign(value_imputed=np.arange(VALUES.size))
    assert np.isfinite(values_of(stgnn.read(rows, target="value"))).all()


def test_json_has_the_counts_and_scores_of_a_period_at_a_place():
    period = ["--from", "2024-03-31 00:00", "--to", "2024-03-31 23:00"]
    answer = json.loads(impute("--out", "a.csv", "--place", "a=b=1,-0.5", *period, "--json").stdout)
    assert answer["counts"] == [{"variable": "value", "readings": 0, "imputed": 23, "blank": 0}]
    assert {"mae", "inverse_distance", "nearest"} < set(answer["scores"][0])
    assert set(pd.read_csv("a.csv")["sensor_id"]) == {"a=b"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--places sensors.csv", "is one of the inputs"),
        ("--place 1,2", "NAME=LAT,LON"),
        ("--place a=1,2 --place a=2,1", "Rename one"),
        ("--from 2025-01-01", "Check --from and --to"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(words, message):
    before = Path("sensors.csv").read_text()
    result = impute("--out", "sensors.csv", *words.split())
    assert (result.exit_code, Path("sensors.csv").read_text()) == (2, before)
    assert message in result.stderr
