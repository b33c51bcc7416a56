import inspect
import json
import subprocess
import sys

from stgnn.cli import folders
from stgnn.cli import ingest as commands
from stgnn.graphs.recipe import GraphRecipe
from stgnn.ingest.read import Options
from stgnn.ingest.settings import ReadSettings
from stgnn.network.store import open_network
from tests.ingest.helpers import values, wide


def test_the_command_and_python_offer_every_setting():
    settings = {*ReadSettings.model_fields, *GraphRecipe.model_fields} ^ {"builder", "graph"}
    files = {"readings", "out", "sensors", "edges", "append", "replace", "as_json"}
    assert set(Options.__annotations__) == settings
    assert set(inspect.signature(commands.ingest).parameters) == settings | files


def test_ingest_and_inspect_print_the_same_report(file, tmp_path, capsys):
    frame = wide()
    frame.iloc[3, 0] = -1
    commands.ingest([file(frame.to_csv())], out := tmp_path / "network")
    report = capsys.readouterr().out
    for fact in ("1h, 48 steps", "96 readings", "--missing=-1", 'time in "time"', "components: 1"):
        assert fact in report
    folders.inspect(out)
    assert capsys.readouterr().out == report


def test_append_counts_its_changes_in_json(file, tmp_path, capsys):
    commands.ingest([file(wide(2).to_csv())], out := tmp_path / "network", missing=["2.5"])
    capsys.readouterr()
    commands.ingest([file(wide(3).to_csv())], out, append=True, as_json=True)
    assert json.loads(capsys.readouterr().out)["added"] == 2
    assert values(open_network(out))["A"] == [0.5, None, 4.5]


def test_the_commands_run_without_torch(file, tmp_path):
    script = (
        "import sys; from pathlib import Path; from stgnn.cli.app import *\n"
        "file, out = map(Path, sys.argv[1:])\n"
        "ingest.ingest([file], out); folders.inspect(out); folders.export(out, file)\n"
        "assert not {'torch', 'dgl'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, file(wide().to_csv()), tmp_path / "n"], check=True
    )
