"""Which model made a row, and from what."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from stgnn.api.forecaster import Forecaster
from stgnn.api.inputs import File
from stgnn.forecasting.folder import save
from stgnn.tracking.sources import model_fingerprint


@dataclass(frozen=True)
class Identity:
    model: str
    """A hash of the model, which is the same from its folder and from the registry."""
    version: str | None
    """The MLflow URI of the version that was loaded."""

    @classmethod
    def of(cls, forecaster: Forecaster) -> Self:
        # The folder that it came from may hold a newer model by now.
        with TemporaryDirectory() as scratch:
            return cls.of_copy(forecaster, Path(scratch))

    @classmethod
    def of_copy(cls, forecaster: Forecaster, folder: Path) -> Self:
        """Leaves a copy of the model in `folder`."""
        save(forecaster.fitted, folder)
        return cls(model_fingerprint(folder), forecaster.origin.uri if forecaster.origin else None)

    def mark(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """A forecast table with the columns that tell its rows from others."""
        marks = {"model": self.model, "model_version": self.version or "", "source": source}
        first = np.zeros(len(table), np.int8)
        return table.assign(
            **{name: pd.Categorical.from_codes(first, [text]) for name, text in marks.items()}
        )


def as_forecaster(model: Forecaster | File) -> Forecaster:
    return model if isinstance(model, Forecaster) else Forecaster.load(model)
