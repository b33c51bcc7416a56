import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stgnn.errors import StgnnError
from stgnn.ingest.read import read
from stgnn.network import export
from stgnn.tables import table_writer
from tests.ingest.helpers import wide

READERS = {
    "csv": lambda path: pd.read_csv(path, dtype={"id": str}),
    "parquet": pd.read_parquet,
    "nc": lambda path: xr.load_dataset(path).to_dataframe(),
}


def part(*ids):
    return pd.DataFrame({"id": pd.Categorical(ids), "q0.1": np.float32(0.5), "step": 1})


def test_an_export_is_long_with_verbatim_ids_and_offsets(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "PART_ROWS", 2)
    frame = wide(2, "2024-03-31 01:00", ids=["007", "NA", "rain"], zone="Europe/Berlin")
    assert export.export(read(frame.replace(3.5, np.nan), past="rain"), tmp_path / "out.csv") == 4
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "sensor_id,time,value,rain",
        "007,2024-03-31 01:00:00+01:00,0.5,2.5",
        "NA,2024-03-31 01:00:00+01:00,1.5,2.5",
        "007,2024-03-31 03:00:00+02:00,,5.5",
        "NA,2024-03-31 03:00:00+02:00,4.5,5.5",
    ]


@pytest.mark.parametrize("ending", READERS)
def test_parts_with_different_categories_make_one_table(tmp_path, ending):
    with table_writer(path := tmp_path / f"out.{ending}") as write:
        for one in (part("x")[:0], part("007"), part('a,"b"', "é")):
            write(one)
    assert READERS[ending](path).to_dict("list") == {
        "id": ["007", 'a,"b"', "é"],
        "q0.1": [0.5] * 3,
        "step": [1] * 3,
    }


@pytest.mark.parametrize("ending", READERS)
def test_no_rows_give_the_header_alone(tmp_path, ending):
    with table_writer(path := tmp_path / f"out.{ending}") as write:
        write(part("x")[:0].assign(time=pd.DatetimeIndex([], tz="UTC")))
    assert list(READERS[ending](path)) == ["id", "q0.1", "step", "time"]


@pytest.mark.parametrize("ending", READERS)
def test_a_failure_leaves_the_old_file(tmp_path, ending):
    (path := tmp_path / f"out.{ending}").write_text("old")
    with pytest.raises(ZeroDivisionError), table_writer(path) as write:  # noqa: PT012
        write(part("x"))
        raise ZeroDivisionError
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_another_ending_is_refused_before_any_work(tmp_path):
    with pytest.raises(StgnnError, match=r"\.csv, \.parquet, \.nc"):
        table_writer(tmp_path / "out.xlsx").__enter__()
