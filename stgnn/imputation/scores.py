"""Errors on readings that were held back, beside those of simpler ways."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array


def mean_of(weights: csr_array, values: np.ndarray) -> np.ndarray:
    """For each row of weights, the mean of the sensors that have a reading, or NaN if none has."""
    observed = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return weights @ np.where(observed, values, 0) / (weights @ observed)


def scores(
    estimates: Mapping[str, np.ndarray], truth: np.ndarray, groups: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """A row for each group of cells that has any, with the MAE of each way to estimate them."""
    rows = [
        [name, cells.sum(), *(np.abs(it[cells] - truth[cells]).mean() for it in estimates.values())]
        for name, cells in groups.items()
        if cells.any()
    ]
    return pd.DataFrame(rows, columns=["hidden", "readings", *estimates])
