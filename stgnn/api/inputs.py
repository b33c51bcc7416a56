"""What the verbs take as data. It imports no torch, since some of them need none."""

from os import PathLike
from pathlib import Path
from typing import Any

File = str | PathLike[str]
Data = Any
"""A `SensorNetwork`, or anything that `stgnn.read` takes."""


def listed(data: Data) -> list[Any]:
    return list(data) if isinstance(data, list | tuple) else [data]


def input_paths(data: Data) -> list[Path]:
    return [Path(given) for given in listed(data) if isinstance(given, str | PathLike)]
