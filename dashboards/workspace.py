"""Finds networks, models and archives, and keeps them open until they change."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd
import streamlit as st

from stgnn.api.forecaster import Forecaster
from stgnn.api.report import with_curves
from stgnn.api.versions import versions
from stgnn.errors import StgnnError
from stgnn.folders import MANIFEST, kind_of
from stgnn.jobs import parts
from stgnn.jobs.archive import check_grid
from stgnn.jobs.monitor import Monitoring, monitor
from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork
from stgnn.network.store import open_network
from stgnn.reports.runs import Contest, contests
from stgnn.reports.study import Study
from stgnn.reports.survey import Survey
from stgnn.tracking import history
from stgnn.tracking.sources import is_uri, version_uri
from stgnn.tracking.store import ARTIFACTS

DEPTH, MOST_FOLDERS = 3, 5000
SKIPPED = {ARTIFACTS, "mlruns", "node_modules", "site-packages", "tests", "__pycache__"}
FRESH_SECONDS = 15
"""How often the page looks for changes."""


@dataclass(frozen=True)
class Workspace:
    """Each list has what was named first, and then the newest."""

    networks: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)

    @classmethod
    def search(cls, places: Sequence[str]) -> "Workspace":
        found = cls()
        lists = {"network": found.networks, "model": found.models, "archive": found.archives}
        for place in places:
            if is_uri(place):
                found.models.append(place)
                continue
            for path, kind in sorted(_folders(Path(place)), key=lambda it: -stamp(it[0])):
                if kind in lists and path not in lists[kind]:
                    lists[kind].append(path)
        found.models.extend(uri for uri in _champions() if uri not in found.models)
        return found

    def archives_on(self, grid: TimeGrid) -> list[str]:
        """Those whose step and time zone are a network's."""
        alike = []
        for archive in self.archives:
            with suppress(StgnnError):
                check_grid(Path(archive), parts.read_manifest(Path(archive)), grid)
                alike.append(archive)
        return alike


def stamp(place: str) -> int:
    """It changes when a network, a model or an archive does, since each write adds a file."""
    with suppress(OSError):
        manifest = Path(place, MANIFEST)
        return (manifest if manifest.exists() else Path(place)).stat().st_mtime_ns
    return 0


def survey(network: str, model: str | None, tiles: str | None) -> Survey:
    """A `Study`, if there is a model."""
    return _survey(network, stamp(network), model, model and stamp(model), tiles)


def forecaster(model: str) -> Forecaster:
    return _forecaster(model, stamp(model))


def suits(model: str, network: str) -> float:
    """How alike their sensors are, from 0 for a network that the model cannot read."""
    try:
        task, data = forecaster(model).fitted.task, _network(network, stamp(network))
        task.check(data)
    except StgnnError:
        return 0
    known, present = set(task.sensors), set(data.sensors.index)
    return len(known & present) / len(known | present)


@st.cache_resource(ttl=FRESH_SECONDS, show_spinner=False)
def run_groups() -> dict[str, pd.DataFrame]:
    return contests(history.runs())


@st.cache_resource(ttl=FRESH_SECONDS, show_spinner=False)
def contest(group: pd.DataFrame, own: str | None) -> Contest:
    return with_curves(group, own)


@st.cache_resource(max_entries=4, show_spinner=False)
def monitoring(model: str, network: str, archive: str, stamps: Sequence[int]) -> Monitoring:
    return monitor(forecaster(model), _network(network, stamp(network)), archive)


@st.cache_resource(max_entries=3, show_spinner=False)
def _survey(
    network: str, written: int, model: str | None, trained: object, tiles: str | None
) -> Survey:
    data = _network(network, written)
    return Study(data, forecaster(model).fitted, tiles) if model else Survey(data, tiles)


@st.cache_resource(max_entries=32, show_spinner=False)
def _network(path: str, written: int) -> SensorNetwork:
    return open_network(Path(path))


@st.cache_resource(max_entries=4, show_spinner=False)
def _forecaster(model: str, written: int) -> Forecaster:
    return Forecaster.load(model)


@st.cache_resource(ttl=4 * FRESH_SECONDS, show_spinner=False)
def _champions() -> list[str]:
    """The registered versions that have an alias. The view of the runs reports a store's faults."""
    with suppress(StgnnError):
        return [version_uri(it.name, it.version) for it in versions().itertuples() if it.aliases]
    return []


def _folders(root: Path) -> Iterator[tuple[str, str | None]]:
    """The folders that stgnn wrote, and their kinds. The search is shallow, to stay quick."""
    for path, inner, _ in islice(os.walk(root, followlinks=True), MOST_FOLDERS):
        folder, kind = Path(path), None
        with suppress(StgnnError, OSError):
            kind = "archive" if parts.holds_parts(folder) else kind_of(folder)
        if kind:
            yield str(folder), kind
        deeper = not kind and len(folder.relative_to(root).parts) < DEPTH
        inner[:] = sorted(it for it in inner if deeper and it[0] != "." and it not in SKIPPED)
