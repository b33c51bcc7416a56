"""How much a fifth of the sensors going silent costs the forecasts of the others.

    python -m benchmarks.outages MODEL NETWORK

At each of 300 issue times spread over the test period, a fresh random fifth of the sensors loses
its last two hours of readings. Both forecasts go through `Forecaster.forecast`.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import stgnn

ISSUES, SILENT_SHARE, SILENCE = 300, 0.2, pd.Timedelta("2h")


def main(model_path: str, network_path: str) -> None:
    model, network = stgnn.Forecaster.load(model_path), stgnn.read(network_path)
    task, grid, random = model.fitted.task, network.grid, np.random.default_rng(0)
    network = replace(network, dataset=network.dataset.compute())
    values = network.dataset[task.targets[0]].to_numpy()
    first, steps = grid.floor([model.fitted.experience.until])[0], SILENCE // grid.duration

    def errors(issue: int) -> np.ndarray:
        table = model.forecast(network, at=grid.label(issue))
        forecast = table.loc[table["variable"] == task.targets[0], "forecast"].to_numpy()
        return np.abs(forecast.reshape(-1, task.horizon) - values[issue + 1 :][: task.horizon].T)

    others, silenced = [], []
    for issue in np.linspace(first, network.last_reading - task.horizon, ISSUES).astype(int):
        silent = random.permutation(values.shape[1]) < SILENT_SHARE * values.shape[1]
        whole, recent = errors(issue), values[issue + 1 - steps : issue + 1]
        kept, recent[:, silent] = recent.copy(), np.nan
        both = np.stack([whole, errors(issue)])
        recent[:] = kept
        others.append(both[:, ~silent])
        silenced.append(both[:, silent])
    for name, parts in {"the others": others, "the silent sensors": silenced}.items():
        before, after = np.nanmean(parts, axis=(0, 2, 3))
        print(f"MAE of {name}: {before:.4g} -> {after:.4g} ({after / before - 1:+.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
