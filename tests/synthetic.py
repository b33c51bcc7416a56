"""Small networks with known structure, and quick ways to fit them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
import xarray as xr

import stgnn
from stgnn.graphs.graph import Graph
from stgnn.graphs.recipe import GraphRecipe
from stgnn.network.grid import TimeGrid

CORE_MODELS = ["graph-wavenet", "dcrnn", "gcrn", "stgcn", "st-gcn", "astgcn"]
ARCHITECTURES = [*CORE_MODELS, "gaan", "structural-rnn"]
START = "2024-03-01"

# Directed and unevenly weighted, with a two-way pair, a self-loop, a source, a sink, and an
# isolated last node.
ADJACENCY = torch.tensor(
    [
        [0.0, 0.5, 0.2, 0.0, 0.0, 0.0],
        [0.0, 0.7, 1.0, 0.0, 0.0, 0.0],
        [0.0, 0.3, 0.0, 0.9, 0.0, 0.0],
        [0.0, 0.0, 0.0, 0.0, 0.4, 0.0],
        [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    ]
)


def graph_of(adjacency):
    source, target = adjacency.nonzero().T.contiguous()
    return Graph.from_links(source, target, adjacency[source, target], len(adjacency))


def ids(count):
    return [f"s{number:03}" for number in range(count)]


def edge_list(pairs, **columns):
    rows = [(f"s{source:03}", f"s{target:03}") for source, target in pairs]
    return pd.DataFrame(rows, columns=["source", "target"]).assign(**{"weight": 1.0} | columns)


def chain(count):
    return edge_list([(n, n + 1) for n in range(count - 1)], weight=np.linspace(1, 0.4, count - 1))


def network_of(values, edges=None, *, step="1h", timezone=None, recipe=None, **others):
    """`values` is (time, sensor). `others` are more variables, as (role, values)."""
    grid = TimeGrid(pd.Timestamp(START), step, timezone)
    variables = {
        name: (("time", "sensor")[: array.ndim], array.astype(float), {"role": role})
        for name, (role, array) in ({"value": ("target", values)} | others).items()
    }
    coordinates = {"time": grid.times(np.arange(len(values))), "sensor": ids(values.shape[1])}
    dataset = xr.Dataset(variables, coordinates)
    return stgnn.SensorNetwork(dataset, grid, edges, recipe or GraphRecipe())


def with_values(network, values, name="value"):
    dataset = network.dataset.copy(deep=True)
    dataset[name].values[:] = values
    return replace(network, dataset=dataset)


def values_of(network, name="value"):
    return network.dataset[name].to_numpy().copy()


def daily_pattern(steps=24 * 24, sensors=5, missing=0.05, seed=0):
    """Hourly, positive readings that peak once a day, with noise and gaps."""
    random = np.random.default_rng(seed)
    phase = 2 * np.pi * (np.arange(steps)[:, None] / 24 + random.random(sensors))
    values = np.linspace(10, 50, sensors) * (2 + np.sin(phase) + 0.2 * random.random(phase.shape))
    values[:-1][random.random(phase.shape)[:-1] < missing] = np.nan
    return values


def fit(network, model="graph-wavenet", *, steps=12, test_from=None, validation_from=None, **given):
    neural = model in ARCHITECTURES
    given = {"horizon": 3, "batch_size": 8 if neural else None} | given
    return stgnn.Forecaster(model, **given).fit(
        network, max_steps=steps, test_from=test_from, validation_from=validation_from, track=False
    )


def inner(forecaster):
    return forecaster.fitted.members[0].model


def same_tensors(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)
