"""Each spatial block's test MAE and speed, with the same time to train.

    python -m benchmarks.blocks network --horizon 12 --validation-from V --test-from T

The blocks go in tuned Graph WaveNet without its learned graph, so nothing else mixes sensors.
"""

import argparse
import time
from typing import Any

import numpy as np

import stgnn
from stgnn.nn.spatial import BLOCKS

HOST = {"model": "graph-wavenet", "adjacency": "given"}
ENTRIES: dict[str, dict[str, Any]] = {name: HOST | {"spatial": name} for name in BLOCKS} | {
    "sage, depth=3": HOST | {"spatial": "sage", "depth": 3},
    "diffusion, embedding=node2vec": HOST | {"embedding": "node2vec"},
    "model gaan": {"model": "gaan"},
    "model structural-rnn": {"model": "structural-rnn"},
}


def measure(
    network: stgnn.SensorNetwork, entry: dict[str, Any], seed: int, asked: argparse.Namespace
) -> tuple[float, float]:
    """The MAE, and the steps trained in a second, by the median step."""
    ends: list[float] = []
    model = stgnn.Forecaster(**entry, horizon=asked.horizon, seed=seed).fit(
        network,
        validation_from=asked.validation_from,
        test_from=asked.test_from,
        time_limit=asked.time_limit,
        track=False,
        listeners=[lambda _: ends.append(time.perf_counter())],
    )
    return model.backtest(network).to_json()["mae"], 1 / np.median(np.diff(ends))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("--horizon", type=int)
    parser.add_argument("--validation-from")
    parser.add_argument("--test-from", required=True)
    parser.add_argument("--time-limit", type=float, default=30)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", action="append", choices=ENTRIES)
    asked = parser.parse_args()
    network = stgnn.read(asked.network)
    for name in asked.only or ENTRIES:
        runs = [measure(network, ENTRIES[name], seed, asked) for seed in range(asked.seeds)]
        errors, speeds = np.transpose(runs)
        each = ", ".join(f"{error:.4g}" for error in errors)
        print(f"{name}: MAE {errors.mean():.4g} ({each}), {speeds.mean():.0f} steps/s", flush=True)


if __name__ == "__main__":
    main()
