"""Time requests to `mlflow models serve`, each with all the history that the model reads.

python benchmarks/serving.py MODEL NETWORK
"""

import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import requests

import stgnn
from stgnn.tracking.packaging import write_model

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.tracking.helpers import mlflow_process

REPEATS = 3


def bodies(table: pd.DataFrame) -> dict[str, bytes]:
    split = table.to_json(orient="split", index=False)
    return {
        "application/vnd.apache.parquet": table.to_parquet(),
        "text/csv": table.to_csv(index=False).encode(),
        "application/json": f'{{"dataframe_split": {split}}}'.encode(),
    }


def main(model_path: str, network_path: str, scratch: Path) -> None:
    model, network = stgnn.Forecaster.load(model_path).fitted, stgnn.read(network_path)
    stgnn.export(network, scratch / "long.csv")
    table = pd.read_csv(scratch / "long.csv", dtype={"sensor_id": str})
    table = table[table["time"] >= network.grid.label(network.steps - model.history)]
    print(f"{len(network.sensors):,} sensors, {model.history:,} steps, {len(table):,} rows")
    write_model(model, scratch / "model")
    arguments = ["models", "serve", "-m", str(scratch / "model"), "--env-manager", "local"]
    with mlflow_process(arguments, scratch) as address:
        for kind, body in bodies(table).items():
            seconds = []
            for _ in range(REPEATS):
                started = time.perf_counter()
                answer = requests.post(
                    f"{address}/invocations", body, headers={"Content-Type": kind}
                )
                seconds.append(time.perf_counter() - started)
                answer.raise_for_status()
            print(f"{kind:32} {len(body) / 1e6:6.1f} MB {statistics.median(seconds):7.3f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder))
