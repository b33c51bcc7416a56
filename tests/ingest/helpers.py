import numpy as np
import pandas as pd
import xarray as xr

from stgnn.network.dataset import notes_of


def values(network, name="value"):
    """{sensor: readings}, with None for a missing one."""
    columns = network.readings([name], 0, network.steps)[..., 0].T
    return {
        id: [None if np.isnan(value) else value for value in column.tolist()]
        for id, column in zip(network.sensors.index, columns, strict=True)
    }


def times(network):
    return [network.grid.label(position) for position in range(network.steps)]


def notes(network):
    return "\n".join(notes_of(network))


def links(network):
    return [tuple(row) for row in network.edges.itertuples(index=False)]


def wide(steps=48, start="2024-03-01", step="1h", ids=("A", "B"), zone=None):
    """Readings that count up, so that any shift shows."""
    index = pd.date_range(start, periods=steps, freq=step, tz=zone, name="time")
    return pd.DataFrame(np.arange(steps * len(ids)).reshape(steps, -1) + 0.5, index, list(ids))


def assert_same(one, other):
    xr.testing.assert_equal(one.dataset, other.dataset)
    assert one.grid == other.grid
    for role in ("target", "past", "known"):
        assert one.variables(role) == other.variables(role)
    assert (one.edges is None) == (other.edges is None)
    if one.edges is not None:
        pd.testing.assert_frame_equal(one.edges, other.edges)
