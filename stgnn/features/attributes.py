"""The sensor table as model inputs."""

import numpy as np
import pandas as pd

from stgnn.features.graph import LIFETIME

MOST_CATEGORIES = 16


def encode_attributes(sensors: pd.DataFrame) -> np.ndarray:
    """(sensor, channels): numbers standardised, and a flag for each value of a short list of kinds.

    Names and other text that differs for each sensor say nothing that its id does not.
    """
    channels = [np.zeros((len(sensors), 0))]
    for _, column in sorted(sensors.drop(columns=LIFETIME, errors="ignore").items()):
        kinds = column.nunique()
        if kinds > 1 and pd.api.types.is_numeric_dtype(column):
            numbers = column.astype(float)
            channels.append(
                ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()[:, None]
            )
        elif 1 < kinds <= min(MOST_CATEGORIES, len(sensors) - 1):
            channels.append(pd.get_dummies(column).to_numpy())
    return np.concatenate(channels, axis=1, dtype=np.float32)
