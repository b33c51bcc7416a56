"""Hashes of all that a run of forecasts reads from a network, and of nothing else."""

import hashlib
import json
from typing import Any

import numpy as np
from pandas.util import hash_pandas_object

from stgnn.forecasting.fitted import FittedModel
from stgnn.network.network import SensorNetwork

READINGS_AT_ONCE = 1_000_000


def digest(*things: Any) -> str:
    """Sixteen hexadecimal digits for things that JSON can hold."""
    return hashlib.sha256(json.dumps(things).encode()).hexdigest()[:16]


class Fingerprints:
    """For any run within `issues`. Runs share much history, so each step is hashed once."""

    def __init__(self, model: FittedModel, network: SensorNetwork, issues: range) -> None:
        task = model.task
        self._network, self._horizon = network, task.horizon
        self._reach = model.history + task.window
        self._start, stop = issues[0] - self._reach, issues[-1] + 1
        self._readings = self._hash_steps(task.targets + task.past, stop)
        self._known = self._hash_steps(task.known, stop + task.horizon)
        tables = [table for table in (network.sensors, network.edges) if table is not None]
        self._outline = digest(
            network.recipe.model_dump(mode="json"),
            [[*map(str, table), _hash(hash_pandas_object(table).to_numpy())] for table in tables],
        )

    def of(self, issues: range) -> str:
        first, stop = issues[0] - self._reach - self._start, issues[-1] + 1 - self._start
        return digest(
            self._outline,
            [self._network.grid.label(issues[0]), len(issues), issues.step],
            # Where the data begins decides the status `short_history`.
            min(issues[0], self._reach),
            _hash(self._readings[first:stop]),
            _hash(self._known[first : stop + self._horizon]),
        )

    def _hash_steps(self, names: tuple[str, ...], stop: int) -> np.ndarray:
        network = self._network
        hashes = np.zeros(stop - self._start, np.uint64)
        chunk = max(1, READINGS_AT_ONCE // len(network.sensors))
        for first in range(self._start, stop, chunk) if names else ():
            rows = network.readings(names, first, min(first + chunk, stop))
            hashes[first - self._start :][: len(rows)] = [_hash(row) for row in rows]
        return hashes


def _hash(values: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(np.ascontiguousarray(values).data).digest()[:8])
