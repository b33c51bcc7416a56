"""The six models at paper size beside conventional dense forms: speed, and peak memory.

    python -m benchmarks.training NETWORK [MODEL...]

Training takes batches of 64 independently drawn windows with a horizon of 12, and covers cutting
the batch, the forward and backward passes, clipping and Adam. Inference forecasts consecutive issue
times in float32. Each row comes from a process of its own, which imports only what it needs.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

MODELS = "graph-wavenet", "dcrnn", "gcrn", "stgcn", "st-gcn", "astgcn"
COLUMNS = "training/s", "peak GB", "of it training", "inference/s"
BATCH, WINDOW, HORIZON = 64, 12, 12
TRAINING_SECONDS, INFERENCE_SECONDS, LEAST_CALLS = 4, 1.5, 2


class Contender(NamedTuple):
    """Both functions take issue positions."""

    train: Callable[[np.ndarray], object]
    infer: Callable[[np.ndarray], object]
    steps: int
    per_inference: int


def ours(path: str, name: str, precision: str) -> Contender:
    import stgnn
    from stgnn.forecasting.plan import Plan
    from stgnn.forecasting.request import Limits, Request
    from stgnn.forecasting.workbench import Workbench
    from stgnn.training.optimiser import Optimiser

    network = stgnn.read(path)
    changes = {"precision": precision} | ({"days": 0, "weeks": 0} if name == "astgcn" else {})
    # Graph WaveNet sees 13 steps, of which its authors leave the first blank.
    window = WINDOW + (name == "graph-wavenet")
    request = Request(model=name, preset="paper", horizon=HORIZON, window=window, changes=changes)
    plan = Plan.make(network, request, Limits(), None, None)
    bench = Workbench(network, plan)
    member = bench.untrained(name, plan.settings)
    everywhere = np.arange(WINDOW, network.steps - HORIZON)
    windows = member.model.features.windows(network, bench.graph, everywhere)
    optimiser = Optimiser(member.model)
    return Contender(
        lambda issues: optimiser.step(windows.batch(issues), 1e-3),
        lambda issues: member.predict(windows, issues),
        network.steps,
        4 * BATCH,
    )


def arrays(path: str) -> tuple[np.ndarray, np.ndarray]:
    """The scaled readings, (time, sensor), and the adjacency."""
    import stgnn
    from stgnn.graphs.graph import Graph

    network = stgnn.read(path)
    readings = network.readings(network.variables("target")[:1], 0, network.steps)[..., 0]
    scaled = (readings - np.nanmean(readings)) / np.nanstd(readings)
    return scaled.astype(np.float32), Graph(network.graph()).adjacency.toarray().astype(np.float32)


def dense(name: str, readings: np.ndarray, adjacency: np.ndarray) -> Contender:
    import torch

    from benchmarks.dense import DENSE

    model = DENSE[name](torch.from_numpy(adjacency), HORIZON)
    return conventional(model, readings)


def conventional(model: Any, readings: np.ndarray) -> Contender:
    """The usual training step around a dense model."""
    import torch

    scaled = torch.from_numpy(readings)
    clock = (torch.arange(len(scaled)) % 288 / 288)[:, None].expand_as(scaled)
    series = torch.stack([scaled.nan_to_num(), clock][: model.channels])
    adam = torch.optim.Adam(model.parameters(), weight_decay=1e-4)

    def forecast(issues: np.ndarray) -> torch.Tensor:
        x = series[:, issues[:, None] + np.arange(1 - WINDOW, 1)]
        return model.train(torch.is_grad_enabled())(x.permute(1, 0, 3, 2).contiguous())

    def train(issues: np.ndarray) -> None:
        actual = scaled[issues[:, None] + np.arange(1, HORIZON + 1)]
        adam.zero_grad()
        ((forecast(issues) - actual.nan_to_num()).abs() * ~actual.isnan()).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        adam.step()

    return Contender(train, torch.no_grad()(forecast), len(scaled), BATCH)


def rate(
    call: Callable[[np.ndarray], object], draw: Callable[[], np.ndarray], limit: float
) -> float:
    """Windows a second, after a first call that is not counted."""
    call(issues := draw())
    began, calls = time.perf_counter(), 0
    while calls < LEAST_CALLS or time.perf_counter() - began < limit:
        call(draw())
        calls += 1
    return calls * len(issues) / (time.perf_counter() - began)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(make: Callable[..., Contender], *arguments: Any) -> tuple[float, ...]:
    """The figures of `COLUMNS`."""
    train, infer, steps, count = make(*arguments)
    random, first, stop = np.random.default_rng(0), WINDOW + 1, steps - HORIZON
    before = peak_gigabytes()
    training = rate(train, lambda: random.integers(first, stop, BATCH), TRAINING_SECONDS)
    peak = peak_gigabytes()
    run = np.arange(first, min(first + count, stop))
    return training, peak, peak - before, rate(infer, lambda: run, INFERENCE_SECONDS)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main(path: str, *names: str) -> None:
    data = apart(arrays, path)
    print(" " * 24 + "".join(f"{column:>17}" for column in COLUMNS))
    for name in names or MODELS:
        show(f"{name} dense", baseline := apart(measure, dense, name, *data), baseline)
        for precision in ("float32", "bfloat16"):
            show(f"{name} {precision}", apart(measure, ours, path, name, precision), baseline)


def show(label: str, figures: tuple[float, ...], baseline: tuple[float, ...]) -> None:
    cells = (f"{it:>9.2f} {it / usual:>6.2f}x" for it, usual in zip(figures, baseline, strict=True))
    print(f"{label:<24}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
