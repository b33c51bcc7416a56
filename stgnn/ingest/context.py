"""What every stage of one read shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source
from stgnn.network.grid import TimeGrid
from stgnn.network.network import SensorNetwork


@dataclass
class Context:
    source: Source
    """Filled in as the files settle it."""
    stored: SensorNetwork | None = None
    """The network that the readings are to join."""
    expected_ids: Sequence[str] = ()
    """The sensors of the model that the readings are for."""
    notes: list[str] = field(default_factory=list)
    """What was left out or changed, for the user."""

    @property
    def settings(self) -> ReadSettings:
        return self.source.settings

    def note_estimates(self, mark: str) -> None:
        self.notes.append(
            f'Left out the values that "{mark}" marks, since estimates use later readings. '
            f'To take them for readings anyway, add --ignore "{mark}".'
        )

    def settle(self, **changes: object) -> None:
        self.source.settings = self.settings.changed(**changes)

    def counted_times(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        """The times of steps that are counted from --start, for the file of this name."""
        settings = self.settings
        if not (settings.start and settings.step):
            raise StgnnError(
                f"{name} has no times. Give the first time and the step when you ingest it: "
                '--start "2024-01-01 00:00" --step 5min.'
            )
        grid = TimeGrid(pd.Timestamp(0), settings.step, settings.timezone)
        grid = replace(grid, origin=grid.parse(settings.start))
        is_local = self.source.clock_phase is not None and not self.source.clock_is_a_guess
        if self.source.in_utc or (is_local and not grid.follows_clock):
            grid = grid.on_other_clock()
        return lambda steps: grid.times(steps).to_numpy()
