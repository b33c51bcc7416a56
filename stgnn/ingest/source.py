"""What a network remembers of its files, so that more files are read the same way."""

from datetime import timedelta
from typing import Any

import pandas as pd
from pydantic import BaseModel, NaiveDatetime, ValidationError

from stgnn.errors import StgnnError
from stgnn.ingest.settings import ReadSettings
from stgnn.network.grid import TimeGrid

# These describe one batch of files, and would be wrong for the next.
NOT_REMEMBERED = {"start", "since", "until"}


class Source(BaseModel):
    """`SensorNetwork.source`, typed. Before the first files are read, it has only `settings`."""

    settings: ReadSettings = ReadSettings()
    origin: NaiveDatetime | None = None
    """A time on the grid."""
    clock_phase: timedelta | None = None
    in_utc: bool = False
    """Both as in `TimeGrid`."""
    clock_is_a_guess: bool = False
    """No reading has shown yet whether the grid follows the local clock or UTC."""
    reading_step: str | None = None
    """The step of the files, where they had a regular one."""
    shared: list[str] = []
    """The variables that are one for the whole network."""
    column_ids: list[str] | None = None
    """The sensors of columns that have no labels."""
    needs_offsets: bool = False
    """The zone is UTC only because the times had offsets, so one without an offset is unclear."""
    sentinels: dict[str, list[float]] = {}
    files: list[str] = []
    """How the files were understood, in words."""

    @classmethod
    def of(cls, content: dict[str, Any]) -> "Source":
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            raise StgnnError(
                f"The remembered ingest settings are damaged ({fault['loc']}: {fault['msg']}). "
                "Restore the folder from a copy."
            ) from None

    @property
    def remembered(self) -> bool:
        """Whether the settings come from other files, so that their column names are only hints."""
        return self.origin is not None

    @property
    def grid(self) -> TimeGrid | None:
        """The grid of the files before, if there were any."""
        step, zone = self.settings.step, self.settings.timezone
        if self.origin is None or step is None:
            return None
        return TimeGrid(pd.Timestamp(self.origin), step, zone, self.clock_phase, self.in_utc)

    def keep_clock(self, grid: TimeGrid) -> None:
        self.clock_phase, self.in_utc = grid.clock_phase, grid.in_utc

    def as_json(self) -> dict[str, Any]:
        exclude = {"settings": NOT_REMEMBERED}
        return self.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
