from pathlib import Path

import duckdb
import pandas as pd
from typer.testing import CliRunner

from stgnn.cli.app import app

KEYS = ["source", "issue_time", "model", "sensor_id", "variable", "step"]


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def table_in(folder):
    """The folder's rows, which DuckDB must count as pandas does."""
    table = pd.read_parquet(folder)
    for pattern in (f"{folder}", f"{folder}/*.parquet", f"{folder}/**/*.parquet"):
        assert duckdb.connect().read_parquet(pattern).shape == table.shape
    return table.sort_values(KEYS, ignore_index=True)


def parts_in(folder):
    """Each part's name and inode, which changes when it is written again."""
    return {path.name: path.stat().st_ino for path in Path(folder).glob("*.parquet")}
