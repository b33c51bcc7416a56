"""The formats of the public benchmarks: pandas HDF5, NumPy arrays and the adjacency pickle.

All three can carry pickles. None is given to anything that could run one.
"""

import pickle
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError, some
from stgnn.ingest.formats.frames import from_frame
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.limits import check_size
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Table


def open_hdf(path: Path, settings: ReadSettings) -> list[Table]:
    """Through h5py, since pandas reads HDF5 through PyTables, which unpickles attributes."""
    import h5py

    with h5py.File(path, "r") as file:
        groups = [g for g in file.values() if isinstance(g, h5py.Group) and "block0_items" in g]
        if len(groups) != 1:
            raise StgnnError(
                f"{path} must hold one pandas DataFrame in the fixed format, and holds "
                f"{len(groups)}. Save it as Parquet, or end its name with .nc if it is NetCDF."
            )
        (group,) = groups
        blocks = []
        for number in range(group.attrs["nblocks"]):
            values = group[f"block{number}_values"]
            if values.dtype.kind not in "fiu" or "value_type" in values.attrs:
                raise StgnnError(f"{path} has columns that are not numbers. Save it as Parquet.")
            check_size(str(path), len(values), values.shape[1], 1)
            blocks.append(pd.DataFrame(values[()], columns=_labels(group[f"block{number}_items"])))
        frame = pd.concat(blocks, axis=1)[_labels(group["axis0"])]
        frame.index = _labels(group["axis1"])
    return [from_frame(frame, str(path), "pandas HDF5")]


def _labels(axis: Any) -> pd.Index:
    kind = bytes(axis.attrs["kind"]).decode()
    if not kind.startswith("datetime64"):
        return pd.Index(np.char.decode(axis[()], "utf-8") if axis.dtype.kind == "S" else axis[()])
    times = pd.DatetimeIndex(axis[()].astype(kind if "[" in kind else "datetime64[ns]"))
    if (zone := bytes(axis.attrs.get("tz", b"N.")).decode("latin-1")) == "N.":
        return times
    # Zones other than named ones are stored as pickles.
    return times.tz_localize("UTC").tz_convert(zone if re.fullmatch(r"[\w/+-]+", zone) else "UTC")


def open_array(path: Path, settings: ReadSettings) -> list[Cube]:
    """An array of (time, sensor) or (time, sensor, variable)."""
    values = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(values, np.lib.npyio.NpzFile):
        with values as arrays:
            if len(arrays) != 1 and "data" not in arrays:
                raise StgnnError(f'{path} holds {some(arrays)}. Name the one to read "data".')
            values = arrays["data" if "data" in arrays else arrays.files[0]]
    return [_cube(path, values, None, "NumPy array")]


def open_pickle(path: Path, settings: ReadSettings) -> list[Cube]:
    """An array, or DCRNN's list of the ids, their positions and the adjacency matrix."""
    with path.open("rb") as file:
        content = _ArrayUnpickler(file, path).load()
    match content:
        case _Array():
            return [_cube(path, content.values, None, "pickle")]
        case [list(ids), dict(), _Array() as matrix]:
            names = [id.decode() if isinstance(id, bytes) else str(id) for id in ids]
            return [_cube(path, matrix.values, names, "pickle")]
    raise StgnnError(f"{path} holds neither an array nor [ids, positions, matrix]. Save it as CSV.")


def _cube(path: Path, values: np.ndarray, ids: list[str] | None, format: str) -> Cube:
    if values.ndim not in (2, 3) or values.dtype.kind not in "fiub" or not values.size:
        raise StgnnError(
            f"{path} holds {values.dtype} of shape {values.shape}, where numbers of shape "
            "(time, sensor) or (time, sensor, variable) are needed."
        )
    layers = np.moveaxis(np.atleast_3d(values), 2, 0)
    check_size(str(path), len(values), values.shape[1], len(layers))
    names = [f"value_{number}" for number in range(len(layers))] if len(layers) > 1 else ["value"]
    return Cube(str(path), format, dict(zip(names, layers, strict=True)), ids=ids)


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code


class _Array:
    """Stands in for NumPy's constructors, which would accept raw pointers to objects."""

    def __init__(self, *arguments: Any) -> None:
        if len(arguments) == 4:
            self._fill(*arguments)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, content = state
        self._fill(content, dtype, shape, "F" if fortran else "C")

    def _fill(self, content: Any, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> None:
        content = content.encode("latin-1") if isinstance(content, str) else content
        self.values = np.frombuffer(content, dtype.code).reshape(shape, order=order)


class _ArrayUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        # Python 2 wrote an array's bytes as a string.
        super().__init__(file, encoding="latin-1")
        self.path = path

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy":
            if name in ("_reconstruct", "_frombuffer", "ndarray"):
                return _Array
            if name == "dtype":
                return _Dtype
        if (module, name) == ("_codecs", "encode"):
            return lambda text, _: text
        raise StgnnError(
            f"{self.path} needs {module}.{name}, and loading that could run code. A pickle may "
            "hold only lists, text and NumPy arrays. Save the data as Parquet or CSV."
        )
