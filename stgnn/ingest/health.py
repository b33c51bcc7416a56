"""The health report of a network: what is missing, what looks wrong, and how the graph hangs."""

from typing import Any

import numpy as np
import pandas as pd

from stgnn.graphs import builders
from stgnn.ingest.sentinels import HIGH_CODES, LOW_CODES, with_float32
from stgnn.ingest.source import Source
from stgnn.network.dataset import notes_of
from stgnn.network.grid import DAY, HOUR, TimeGrid
from stgnn.network.network import SensorNetwork

SCAN_CELLS = 2**19
PREVIEW_CELLS = 2**21
LONG_RUN_STEPS = 24
LISTED_GAPS = 3
_CODES = with_float32((-1, 999, *LOW_CODES, *HIGH_CODES))


def health_report(network: SensorNetwork) -> dict[str, Any]:
    """As JSON. It reads the network once, in parts."""
    grid = network.grid
    variables = {str(name): _variable(network, str(name)) for name in network.dataset.data_vars}
    return {
        "sensors": len(network.sensors),
        "steps": network.steps,
        "start": grid.label(0),
        "end": grid.label(network.steps - 1),
        "step": grid.step,
        "timezone": grid.timezone,
        "follows_clock": grid.follows_clock,
        "variables": variables,
        "attributes": list(network.sensors),
        "graph": _graph(network),
        "files": Source.of(network.source).files,
        "settings": network.source.get("settings", {}),
        "notes": [*notes_of(network), *_skipped_hour(grid, variables)],
    }


def _skipped_hour(grid: TimeGrid, variables: dict[str, Any]) -> list[str]:
    """A note, if a network without a zone has the gap that clocks leave when they go forward."""
    gaps = (gap for variable in variables.values() for gap in variable["network_gaps"])
    for gap in gaps if grid.timezone is None else ():
        start = pd.Timestamp(gap["from"])
        is_likely = start.day_name() == "Sunday" and start.month in (3, 4, 9, 10)
        if is_likely and start.hour in (1, 2) and gap["steps"] * grid.duration == HOUR:
            return [f"The hour from {start} is missing. If the clocks skipped it, give --timezone."]
    return []


class _Runs:
    """Each column's longest run of True, and its run at the end, over rows that come in parts."""

    def __init__(self, columns: int) -> None:
        self.longest, self.end, self.current = np.zeros((3, columns), np.int64)

    def add(self, flags: np.ndarray, start: int) -> None:
        active = np.flatnonzero(flags.any(axis=0))
        carried = self.current[active].astype(np.int32)
        row = np.arange(len(flags), dtype=np.int32)[:, None]
        lengths = row - np.maximum.accumulate(np.where(flags[:, active], -1 - carried, row), axis=0)
        longer = lengths.max(axis=0) > self.longest[active]
        self.longest[active[longer]] = lengths.max(axis=0)[longer]
        self.end[active[longer]] = start + lengths.argmax(axis=0)[longer]
        self.current[:] = 0
        self.current[active] = lengths[-1]


class _Scan:
    def __init__(self, network: SensorNetwork, name: str) -> None:
        variable = network.dataset.variables[name]
        width = variable.sizes.get("sensor", 1)
        self.gaps, self.repeats, self.zero_runs = _Runs(width), _Runs(width), _Runs(width)
        self.counts, self.zeros = np.zeros((2, width), np.int64)
        self.reporting = np.zeros(network.steps, bool)
        self.codes: dict[float, int] = {}
        self.low, self.high = np.inf, -np.inf
        """Of the values that are no codes."""
        previous = np.full((1, width), np.nan)
        for start in range(0, network.steps, size := max(1, SCAN_CELLS // width)):
            rows = variable[start : start + size].values.reshape(-1, width)
            observed, zero = np.isfinite(rows), rows == 0
            self.gaps.add(~observed, start)
            self.repeats.add((rows == np.vstack([previous, rows[:-1]])) & ~zero, start)
            self.zero_runs.add(zero, start)
            self.counts += observed.sum(axis=0)
            self.zeros += zero.sum(axis=0)
            self.reporting[start : start + size] = observed.any(axis=1)
            self._count_codes(rows[observed])
            previous = rows[-1:]

    def _count_codes(self, values: np.ndarray) -> None:
        if ((values <= -1) | (values >= 999)).any():
            coded = np.isin(values, _CODES)
            for code, count in zip(*np.unique(values[coded], return_counts=True), strict=True):
                self.codes[float(code)] = self.codes.get(code, 0) + int(count)
            values = values[~coded]
        self.low, self.high = values.min(initial=self.low), values.max(initial=self.high)


def _variable(network: SensorNetwork, name: str) -> dict[str, Any]:
    scan, grid = _Scan(network, name), network.grid
    variable = network.dataset.variables[name]
    role, per_sensor = variable.attrs["role"], variable.ndim == 2
    ids = network.sensors.index if per_sensor else pd.Index(["(network)"])
    long_run = max(LONG_RUN_STEPS, DAY // grid.duration)
    seen = [value for value in (scan.low, scan.high, *scan.codes) if np.isfinite(value)]
    # Steps at which nobody reports are the network's gaps, or rows that only hold known inputs.
    after_last = int(scan.reporting[::-1].argmax())
    alive = scan.counts > 0
    worst = np.argsort(-scan.gaps.longest * alive, kind="stable")[:LISTED_GAPS]
    stuck = (scan.repeats.longest + 1 >= long_run) & (role != "known")

    def period(last: int, steps: int) -> dict[str, Any]:
        return {"from": grid.label(last - steps + 1), "to": grid.label(last), "steps": int(steps)}

    edges = np.flatnonzero(np.diff(scan.reporting, prepend=True, append=True)).reshape(-1, 2)
    outages = sorted(edges, key=lambda span: span[0] - span[1])[:LISTED_GAPS]
    longest_outage = max((stop - start for start, stop in outages), default=0)
    return {
        "role": role,
        "per_sensor": per_sensor,
        "units": variable.attrs.get("units"),
        "readings": int(scan.counts.sum()),
        "missing_share": float(1 - scan.counts.mean() / network.steps),
        "min": float(min(seen)) if seen else None,
        "max": float(max(seen)) if seen else None,
        "network_gaps": [period(stop - 1, stop - start) for start, stop in outages],
        "longest_gaps": [
            {"sensor": ids[at], **period(scan.gaps.end[at], scan.gaps.longest[at])}
            for at in worst
            if alive[at] and scan.gaps.longest[at] > longest_outage
        ],
        "dead_sensors": list(ids[~alive]),
        "silent_sensors": list(ids[alive & (scan.gaps.current - after_last >= long_run)]),
        "stuck_sensors": [
            {"sensor": ids[at], **period(scan.repeats.end[at], scan.repeats.longest[at] + 1)}
            for at in np.flatnonzero(stuck)
        ],
        "likely_sentinels": [] if role == "known" else _sentinels(scan, ids, grid.duration),
    }


def _sentinels(scan: _Scan, ids: pd.Index, step: pd.Timedelta) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [
        {"value": code, "count": count, "option": f"--missing={code:.7g}"}
        for code, count in sorted(scan.codes.items())
        if code < 1.5 * min(scan.low, 0) or (code > 1.5 * max(scan.high, 0))
    ]
    long_runs = scan.zero_runs.longest >= max(LONG_RUN_STEPS, DAY / 4 // step)
    # Where most readings are zero, as with rain, long runs of them are normal.
    if long_runs.any() and 2 * scan.zeros.sum() < scan.counts.sum():
        zeros = {"value": 0.0, "count": int(scan.zeros.sum()), "option": "--missing=0"}
        found.append(
            zeros
            | {"sensors": list(ids[long_runs]), "longest_run": int(scan.zero_runs.longest.max())}
        )
    return found


def _graph(network: SensorNetwork) -> dict[str, Any]:
    """The graph at the newest reading. A correlation graph is previewed on the latest steps."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, stop = len(network.sensors), network.last_reading + 1
    if network.builder == "correlation":
        steps = network.recipe.trailing_steps or max(32, PREVIEW_CELLS // count)
        rows = network.readings(network.variables("target")[:1], max(0, stop - steps), stop)
        links, changes = builders.correlated(rows[..., 0], network.recipe.neighbours), 0
    else:
        timeline = network.timeline
        links = timeline.links(int(timeline.in_force(network.grid.times(stop - 1))[0]))
        changes = len(timeline.changes)
    links = links.where(links.source != links.target)
    matrix = coo_array((np.ones(len(links.source)), (links.source, links.target)), (count, count))
    degrees = np.diff((matrix + matrix.T).tocsr().indptr)
    return {
        "builder": network.builder,
        "links": len(links.source),
        "changes": changes,
        "components": int(connected_components(matrix, directed=False)[0]),
        "isolated_sensors": list(network.sensors.index[degrees == 0]),
        "degree": {
            "min": int(degrees.min()),
            "median": float(np.median(degrees)),
            "max": int(degrees.max()),
        },
    }
