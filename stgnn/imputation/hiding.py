"""Choose readings to hide, so that estimates can be compared with the truth."""

import numpy as np

from stgnn.imputation.gaps import Runs

HIDDEN_SHARE = 0.05
LENGTHS = 3 ** np.arange(6)
LONGEST_SHARE = 1 / 8
"""Of the steps, so that a sensor keeps enough readings to learn from."""
MOST_COPIES = 200


def of_every_length(observed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """About as many readings in gaps of each length, anywhere."""
    sensors, steps = observed.shape
    lengths = LENGTHS[: max(1, LENGTHS.searchsorted(LONGEST_SHARE * steps))]
    cells_each = HIDDEN_SHARE * observed.size / len(lengths)
    lengths = lengths.repeat(np.ceil(cells_each / lengths).astype(int))
    sensor = random.integers(sensors, size=len(lengths))
    return _hidden(Runs(sensor, random.integers(steps - lengths + 1), lengths), observed)


def like(gaps: np.ndarray, observed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Copies of the gaps at other times. Those that began together still do."""
    if not gaps.any():
        return gaps
    runs, steps = Runs.of(gaps), observed.shape[1]
    runs = runs._replace(steps=runs.steps.clip(max=max(1, int(LONGEST_SHARE * steps))))
    wanted = HIDDEN_SHARE * observed[gaps.any(axis=1)].sum()
    copies = min(MOST_COPIES, int(wanted / runs.steps.sum()) + 1)
    # Each copy of each outage draws its new start, and its place in the queue.
    outage = (runs.start + steps * np.arange(copies)[:, None]).ravel()
    start, place = random.integers(steps, size=(2, copies * steps))[:, outage]
    moved = Runs(np.tile(runs.sensor, copies), start, np.tile(runs.steps, copies))
    moved = moved.where(place.argsort(kind="stable"))
    return _hidden(moved.where(moved.steps.cumsum() - moved.steps < wanted), observed)


def _hidden(runs: Runs, observed: np.ndarray) -> np.ndarray:
    sensor, step = runs.cells()
    hidden = np.zeros_like(observed)
    hidden[sensor, step % observed.shape[1]] = True
    return hidden & observed
