"""The long table of readings and estimates, in parts."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.imputation.coverage import RUN_STEPS, Coverage
from stgnn.imputation.filler import Filler
from stgnn.imputation.kriging import Kriging, usable
from stgnn.ingest.words import IMPUTED
from stgnn.network.export import PART_ROWS, long_table
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)
PART_CELLS = 2**23


class ImputedTable(ABC):
    """`counts` and `scores`, both by variable, are whole after the last part."""

    def __init__(self, network: SensorNetwork, ids: pd.Index) -> None:
        self.network, self.ids = network, ids
        # Known-ahead variables are plans and calendars, which no sensor measures.
        names = [*network.variables("target"), *network.variables("past")]
        self.coverages = {name: Coverage(network, name) for name in names}
        self.counts: dict[str, Counter[str]] = {}
        self.scores: dict[str, pd.DataFrame] = {}

    def parts(self, span: range) -> Iterator[pd.DataFrame]:
        width = max(len(self.ids), len(self.network.sensors))
        size = RUN_STEPS * max(1, PART_CELLS // (RUN_STEPS * width))
        written = max(1, PART_ROWS // len(self.ids))
        # Parts begin at the same steps for any span, so a period gets the estimates of the whole.
        for start in range(span.start - span.start % size, span.stop, size):
            columns = self._columns(np.arange(start, min(start + size, self.network.steps)))
            stop = min(start + size, span.stop)
            for first in range(max(start, span.start), stop, written):
                steps = slice(first - start, min(first + written, stop) - start)
                rows = {name: values[:, steps].T for name, values in columns.items()}
                self._count(rows)
                yield long_table(self.network.grid, self.ids, first, rows)

    @abstractmethod
    def _columns(self, positions: np.ndarray) -> dict[str, np.ndarray]: ...

    def _count(self, columns: Mapping[str, np.ndarray]) -> None:
        for name in filter(self.coverages.__contains__, columns):
            imputed, blank = int(columns[name + IMPUTED].sum()), int(np.isnan(columns[name]).sum())
            counts = self.counts.setdefault(name, Counter())
            counts.update(
                readings=columns[name].size - imputed - blank, imputed=imputed, blank=blank
            )


class SensorsTable(ImputedTable):
    def __init__(self, network: SensorNetwork) -> None:
        super().__init__(network, network.sensors.index)
        self._fillers: dict[str, Filler] = {}
        for name, coverage in self.coverages.items():
            if coverage.per_sensor and len(dead := self.ids[coverage.last < 0]):
                log.warning(
                    'No readings of "%s" to learn from, so left blank: %s.', name, some(dead)
                )
            if coverage.reporting.any() and coverage.closed.any():
                log.warning(
                    'Left "%s" blank at the times of the week when it is seldom read.', name
                )

    def _columns(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        columns: dict[str, np.ndarray] = {}
        for name, coverage in self.coverages.items():
            missing = np.isnan(values := coverage.read(positions))
            if (missing & coverage.in_service(positions)).any():
                values = self._filler(name).filled(positions)
            columns |= {name: values, name + IMPUTED: missing & ~np.isnan(values)}
        for name in self.network.variables("known"):
            columns[name] = self.network.readings_at([name], positions)[..., 0].T
        return columns

    def _filler(self, name: str) -> Filler:
        """Learned at the first gap, so never for a variable that has none."""
        if name not in self._fillers:
            self._fillers[name] = Filler(self.coverages[name])
            self.scores[name] = self._fillers[name].scores
        return self._fillers[name]


class PlacesTable(ImputedTable):
    def __init__(self, network: SensorNetwork, places: pd.DataFrame) -> None:
        super().__init__(network, places.index)
        self._krigings = {
            name: Kriging(coverage, places)
            for name, coverage in self.coverages.items()
            if usable(coverage, places).sum() >= 2
        }
        self.scores = {name: kriging.scores for name, kriging in self._krigings.items()}
        if thin := sorted(self.coverages.keys() - self._krigings.keys()):
            cause = f"Fewer than two sensors with coordinates read {some(thin)}"
            if not self._krigings:
                raise StgnnError(f"{cause}. Ingest more coordinates with --sensors.")
            log.warning("%s, so the places go without.", cause)

    def _columns(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        columns: dict[str, np.ndarray] = {}
        for name, kriging in self._krigings.items():
            values = kriging.estimated(positions)
            columns |= {name: values, name + IMPUTED: ~np.isnan(values)}
        return columns
