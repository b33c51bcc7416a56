"""Training windows a second at paper size, beside a conventional dense Graph WaveNet.

    python -m benchmarks.training NETWORK [MODEL...]

Batches are 64 independently drawn windows with a horizon of 12. Each figure comes from a process
of its own, and covers cutting the batch, the forward and backward passes, clipping and Adam.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

import stgnn
from benchmarks.dense import DenseGraphWaveNet
from stgnn.forecasting.plan import Limits, Plan, Request
from stgnn.forecasting.workbench import Workbench
from stgnn.graphs.graph import Graph
from stgnn.models.neural import NeuralModel
from stgnn.training.optimiser import Optimiser

BATCH, HORIZON = 64, 12
SECONDS, LEAST_STEPS = 8, 3
DENSE = "dense graph-wavenet"

Step = Callable[[np.ndarray], object]


def stgnn_step(network: stgnn.SensorNetwork, name: str, precision: str) -> Step:
    request = Request(
        model=name, preset="paper", horizon=HORIZON, window=12, changes={"precision": precision}
    )
    plan = Plan.make(network, request, Limits(), None, None)
    bench = Workbench(network, plan)
    member = bench.untrained(name, plan.settings)
    model, windows = member.model, bench.windows(member)
    assert isinstance(model, NeuralModel)
    optimiser = Optimiser(model)
    return lambda issues: optimiser.step(windows.batch(issues), 1e-3)


def dense_step(network: stgnn.SensorNetwork) -> Step:
    readings = network.readings(network.variables("target")[:1], 0, network.steps)[..., 0]
    scaled = torch.tensor((readings - np.nanmean(readings)) / np.nanstd(readings)).float()
    clock = (torch.arange(len(scaled)) % 288 / 288)[:, None].expand_as(scaled)
    series = torch.stack([scaled.nan_to_num(), clock])
    adjacency = torch.tensor(Graph(network.graph()).adjacency.toarray()).float()
    model = DenseGraphWaveNet(adjacency, HORIZON)
    adam = torch.optim.Adam(model.parameters(), weight_decay=1e-4)

    def step(issues: np.ndarray) -> None:
        x = series[:, issues[:, None] + np.arange(-11, 1)].permute(1, 0, 3, 2)
        actual = scaled[issues[:, None] + np.arange(1, HORIZON + 1)]
        adam.zero_grad()
        ((model(x) - actual.nan_to_num()).abs() * ~actual.isnan()).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        adam.step()

    return step


def measure(path: str, name: str, precision: str) -> tuple[float, float]:
    """Windows a second, and the peak gigabytes of the process."""
    network, random = stgnn.read(path), np.random.default_rng(0)
    step = dense_step(network) if name == DENSE else stgnn_step(network, name, precision)
    seconds: list[float] = []
    while len(seconds) <= LEAST_STEPS or sum(seconds[1:]) < SECONDS:
        began = time.perf_counter()
        step(random.integers(12, network.steps - HORIZON, BATCH))
        seconds.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return BATCH / float(np.mean(seconds[1:])), peak


def main(path: str, *others: str) -> None:
    cases = [(DENSE, "float32"), ("graph-wavenet", "float32"), ("graph-wavenet", "auto")]
    print(f"{'model':<22}{'precision':<11}{'windows/s':>10}{'peak GB':>9}")
    for name, precision in [*cases, *((other, "auto") for other in others)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rate, peak = process.submit(measure, path, name, precision).result()
        print(f"{name:<22}{precision:<11}{rate:>10.1f}{peak:>9.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
