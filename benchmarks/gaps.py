"""How well `impute` fills gaps that are cut out of real readings, and estimates places.

    python -m benchmarks.gaps NETWORK...

For each length of gap, 5% of the first target's readings are cut at random. The mean of the nearest
sensors is given for the best number of them, which is chosen on the very readings that are scored.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import stgnn

CUT_SHARE, SEED, MOST_NEAREST = 0.05, 2024, 16


def main(*paths: str) -> None:
    for path in paths:
        network = stgnn.read(path)
        day = pd.Timedelta("1D") // network.grid.duration
        errors = {f"{steps} steps": gap_errors(network, steps) for steps in (1, 6, day)}
        print(path, pd.DataFrame(errors).T.round(3).to_string(), sep="\n")
        if "latitude" in network.sensors:
            places = network.sensors.head(1).reset_index()
            print(stgnn.impute(network, places=places).scores.round(3).to_string(index=False))


def gap_errors(network: stgnn.SensorNetwork, steps: int) -> dict[str, float]:
    name, random = network.variables("target")[0], np.random.default_rng([SEED, steps])
    truth = network.readings([name], 0, network.steps)[..., 0]
    count, values = int(CUT_SHARE * truth.size / steps), truth.copy()
    starts = random.integers(len(truth) - steps, size=(count, 1))
    values[starts + np.arange(steps), random.integers(truth.shape[1], size=(count, 1))] = np.nan
    dataset = network.dataset.assign({name: network.dataset[name].copy(data=values)})
    result = stgnn.impute(replace(network, dataset=dataset))
    filled = result.table[name].to_numpy().reshape(truth.shape)
    linear = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
    cut = np.isnan(values) & ~np.isnan(truth)
    scored = cut & ~np.isnan(filled)

    def mae(estimates: np.ndarray) -> float:
        return np.abs(np.where(np.isnan(estimates), linear, estimates) - truth)[scored].mean()

    nearest = [mae(mean) for mean in means_of_nearest(network, values)]
    return {
        "impute": mae(filled),
        "reported": result.scores.set_index(["variable", "hidden"]).loc[(name, "all"), "mae"],
        "linear": mae(linear),
        "nearest": min(nearest),
        "best k": 1 + np.argmin(nearest),
        "of linear": mae(filled) / mae(linear),
        "left blank": (cut & ~scored).sum() / cut.sum(),
    }


def means_of_nearest(network: stgnn.SensorNetwork, values: np.ndarray):
    """Of 1, 2, 3... sensors: the nearest, or without coordinates the most strongly linked."""
    if "latitude" in network.sensors:
        recipe = network.recipe.changed(builder="nearest", neighbours=MOST_NEAREST)
        network = replace(network, recipe=recipe)
    links = pd.DataFrame(network.timeline.links(0)._asdict()).query("source != target")
    rank = links.groupby("target")["weight"].rank(method="first", ascending=False)
    total, count = np.zeros((2, *values.shape))
    for k in range(1, MOST_NEAREST + 1):
        source, target = links.loc[rank == k, ["source", "target"]].to_numpy().T
        total[:, target] += np.nan_to_num(values[:, source])
        count[:, target] += ~np.isnan(values[:, source])
        yield total / np.where(count, count, np.nan)


if __name__ == "__main__":
    main(*sys.argv[1:])
