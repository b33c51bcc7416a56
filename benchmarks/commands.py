"""Time each command and its Python twin as whole processes, with their peak memory.

    python benchmarks/commands.py [--networks small middle large odd] [--skip compare tune]

It prints a Markdown table for each network. Training stops after --max-steps, so those rows show
what a command costs around its training. `ingest` and `run` read the first readings from a CSV.
Left out are `dashboard`, which never ends, and `demo`, which takes the time that it is given.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import python

SAMPLE = Path(__file__).resolve().parents[1] / "data"
ROADS = Path(__file__).resolve().with_name("roads.py")
GENERATED = {"middle": (228, 34), "large": (10_000, 91), "odd": (1_237, 9)}
"""Sensors, and days of 5 minute readings."""
NETWORKS = ["small", *GENERATED]
ALERT = 3
"""`monitor` did its work, and has something to say."""

# The files for `ingest` hold the first five million readings at most, and then one more step.
PREPARE = """
import json, stgnn
network = stgnn.read("network")
steps, sensors = network.steps, len(network.sensors)
first = network.dataset.isel(time=slice(5_000_000 // sensors))
rows = first.reset_coords(drop=True).to_dataframe(["time", "sensor"]).reset_index()
rows[:-sensors].to_csv("readings.csv", index=False)
rows[-sensors:].to_csv("new.csv", index=False)
network.sensors.to_csv("sensors.csv")
test_from = network.grid.label(steps - min(288, steps // 10))
print(json.dumps({"sensors": sensors, "steps": steps, "rows": len(rows), "test_from": test_from}))
"""

PIPELINE = """
network: piped/network
model: piped/model
ingest: {{readings: ../readings.csv, sensors: ../sensors.csv}}
train: {{model: {model}, max_steps: {max_steps}}}
forecast: {{out: piped/forecast.csv}}
"""

# In the order of use. Each is run in a folder of its own side, beside the network.
LIMITS = "--test-from '{test_from}' --max-steps {max_steps}"
KEYWORDS = "test_from='{test_from}', max_steps={max_steps}"
RUN = (
    "run pipeline.yaml",
    "assert all(stage.status != 'failed' for stage in stgnn.run('pipeline.yaml').values())",
)
COMMANDS: dict[str, tuple[str | None, str | None]] = {
    "help": ("--help", "pass"),
    "torch and DGL alone": (None, "import stgnn.graphs.backend"),
    "ingest": (
        "ingest ../readings.csv --sensors ../sensors.csv --out ingested",
        "stgnn.save(stgnn.read('../readings.csv', sensors='../sensors.csv'), 'ingested')",
    ),
    "append": (
        "ingest ../new.csv --out ingested --append",
        "stgnn.append('ingested', '../new.csv')",
    ),
    "inspect": ("inspect ../network", "stgnn.inspect(stgnn.read('../network'))"),
    "export": (
        "export ../network --out table.parquet",
        "stgnn.export(stgnn.read('../network'), 'table.parquet')",
    ),
    "train": (
        f"train ../network --out model --model {{model}} {LIMITS}",
        f"stgnn.Forecaster('{{model}}').fit('../network', out='model', {KEYWORDS})",
    ),
    "forecast": (
        "forecast model ../network --out forecast.csv",
        "stgnn.forecast('model', '../network', out='forecast.csv')",
    ),
    "backtest": (
        "backtest model ../network",
        "stgnn.Forecaster.load('model').backtest('../network')",
    ),
    "batch": (
        "batch model ../network --from '{test_from}' --every 12 --out parts",
        "stgnn.batch('model', '../network', 'parts', start='{test_from}', every=12)",
    ),
    "archive": (
        "forecast model ../network --at '{test_from}' --archive archive --out then.csv",
        "stgnn.forecast('model', '../network', at='{test_from}', archive='archive', "
        "out='then.csv')",
    ),
    "monitor": (
        "monitor model ../network --archive archive --last 288",
        "stgnn.monitor('model', '../network', 'archive', last=288)",
    ),
    "report": (
        "report model ../network --out report.html",
        "stgnn.report('model', '../network', 'report.html')",
    ),
    "models": ("models roads --add model", "stgnn.register('model', 'roads')"),
    "compare": (
        f"compare ../network --model {{model}} --seeds 1 {LIMITS}",
        f"stgnn.compare('../network', ['{{model}}'], seeds=1, {KEYWORDS})",
    ),
    "tune": (
        f"tune ../network --model {{model}} --trials 2 {LIMITS}",
        f"stgnn.tune('../network', '{{model}}', trials=2, {KEYWORDS})",
    ),
    "run": RUN,
    "run, all up to date": RUN,
    "doctor": ("doctor", None),
}


def prepare(name: str, folder: Path) -> dict[str, object]:
    """Put the network and its files in the folder, and give the facts that the commands need."""
    if name in GENERATED:
        sensors, days = GENERATED[name]
        python(ROADS, "--sensors", sensors, "--days", days, "--out", "network", cwd=folder)
    else:
        files = [SAMPLE / "readings.csv", "--sensors", SAMPLE / "sensors.csv"]
        python("-m", "stgnn", "ingest", *files, "--out", "network", cwd=folder)
    return json.loads(python("-c", PREPARE, cwd=folder).output.splitlines()[-1])


def cell(arguments: list[str], folder: Path) -> str:
    try:
        return str(python(*arguments, cwd=folder, fine=(0, ALERT)))
    except subprocess.CalledProcessError:
        return "failed"


def time_network(name: str, options: argparse.Namespace, folder: Path) -> bool:
    """Print the table, and say whether every command succeeded."""
    facts = prepare(name, folder) | vars(options)
    size = "{sensors:,} sensors, {steps:,} steps; ingest reads {rows:,} rows".format(**facts)
    print(f"\n{name}: {size}\n\n| | Command | Python |\n|---|---|---|", flush=True)
    for side in (folder / "cli", folder / "python"):
        side.mkdir()
        (side / "pipeline.yaml").write_text(PIPELINE.format(**facts))
    succeeded = True
    for title, (command, twin) in COMMANDS.items():
        if title in options.skip:
            continue
        cells = ["", ""]
        if command:
            cells[0] = cell(["-m", "stgnn", *shlex.split(command.format(**facts))], folder / "cli")
        if twin:
            cells[1] = cell(["-c", f"import stgnn; {twin.format(**facts)}"], folder / "python")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
        succeeded &= "failed" not in cells
    return succeeded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--skip", nargs="+", choices=list(COMMANDS), default=[])
    parser.add_argument("--model", default="graph-wavenet")
    parser.add_argument("--max-steps", type=int, default=50)
    options = parser.parse_args()
    # The runs belong in the scratch folders, and not on the user's server.
    for variable in [name for name in os.environ if name.startswith("MLFLOW_")]:
        del os.environ[variable]
    succeeded = True
    for name in options.networks:
        with tempfile.TemporaryDirectory() as scratch:
            succeeded &= time_network(name, options, Path(scratch))
    sys.exit(not succeeded)


if __name__ == "__main__":
    main()
