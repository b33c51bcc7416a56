"""The long table of readings and estimates, in parts."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from stgnn.errors import some
from stgnn.imputation.coverage import RUN_STEPS, Coverage
from stgnn.imputation.filler import Filler
from stgnn.imputation.kriging import Kriging
from stgnn.ingest.words import IMPUTED
from stgnn.network.export import PART_ROWS, long_table
from stgnn.network.network import SensorNetwork

log = logging.getLogger(__name__)
PART_CELLS = 2**23


class ImputedTable:
    """Of the sensors, or else of `places`. `counts` and `scores` are whole after the last part."""

    def __init__(self, network: SensorNetwork, places: pd.DataFrame | None) -> None:
        self.network, self.places = network, places
        self.ids = (network.sensors if places is None else places).index
        # Known-ahead variables are plans and calendars, which no sensor measures.
        names = [*network.variables("target"), *network.variables("past")]
        if places is not None:
            names = [name for name in names if network.dataset.variables[name].ndim == 2]
        self.coverages = {name: Coverage(network, name) for name in names}
        self.counts: dict[str, Counter[str]] = {name: Counter() for name in names}
        self._fillers: dict[str, Filler] = {}
        self._krigings: dict[str, Kriging] = {}
        for name, coverage in self.coverages.items():
            if places is None:
                _say_what_stays_blank(coverage)
            else:
                self._krigings[name] = Kriging(coverage, places)

    @property
    def scores(self) -> dict[str, pd.DataFrame]:
        return {name: it.scores for name, it in (self._fillers or self._krigings).items()}

    def parts(self, span: range) -> Iterator[pd.DataFrame]:
        width = max(len(self.ids), len(self.network.sensors))
        size = RUN_STEPS * max(1, PART_CELLS // (RUN_STEPS * width))
        written = max(1, PART_ROWS // len(self.ids))
        # Parts begin at the same steps for any span, so a period gets the estimates of the whole.
        for start in range(span.start - span.start % size, span.stop, size):
            part = range(start, min(start + size, self.network.steps))
            columns = self._columns(part)
            stop = min(part.stop, span.stop)
            for first in range(max(start, span.start), stop, written):
                steps = slice(first - start, min(first + written, stop) - start)
                rows = {name: values[:, steps].T for name, values in columns.items()}
                self._count(rows)
                yield long_table(self.network.grid, self.ids, first, rows)

    def _columns(self, part: range) -> dict[str, np.ndarray]:
        columns = {}
        for name in self.coverages:
            values, missing = self._values(name, part)
            columns |= {name: values, name + IMPUTED: missing & ~np.isnan(values)}
        for name in self.network.variables("known") if self.places is None else ():
            columns[name] = self.network.readings([name], part.start, part.stop)[..., 0].T
        return columns

    def _values(self, name: str, part: range) -> tuple[np.ndarray, np.ndarray]:
        """Also where there was no reading."""
        if self.places is not None:
            return self._krigings[name].estimated(part), np.array(True)
        coverage, positions = self.coverages[name], np.array(part)
        missing = np.isnan(values := coverage.read(positions))
        if not (missing & coverage.in_service(positions)).any():
            return values, missing
        if name not in self._fillers:
            self._fillers[name] = Filler(coverage)
        return self._fillers[name].filled(part), missing

    def _count(self, columns: Mapping[str, np.ndarray]) -> None:
        for name, counts in self.counts.items():
            imputed, blank = int(columns[name + IMPUTED].sum()), int(np.isnan(columns[name]).sum())
            counts.update(
                readings=columns[name].size - imputed - blank, imputed=imputed, blank=blank
            )


def _say_what_stays_blank(coverage: Coverage) -> None:
    if coverage.per_sensor and len(dead := coverage.network.sensors.index[coverage.last < 0]):
        log.warning(
            'No readings of "%s" to learn from, so left blank: %s. --place can estimate them.',
            coverage.name,
            some(dead),
        )
    if coverage.reporting.any() and coverage.closed.any():
        log.warning(
            'Left "%s" blank at the times of the week when no sensor ever reports it: %s steps.',
            coverage.name,
            f"{coverage.closed.sum():,}",
        )
