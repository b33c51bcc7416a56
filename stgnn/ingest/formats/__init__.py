"""Open files and objects as tables or cubes. A new format is one function and one line here."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import xarray as xr

from stgnn.errors import StgnnError, some
from stgnn.folders import MANIFEST
from stgnn.ingest.formats import benchmark, frames, spreadsheet, stations, text
from stgnn.ingest.formats.faults import reading
from stgnn.ingest.formats.stations import Cube
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.table import Table

Input: TypeAlias = str | os.PathLike[str] | pd.DataFrame | pd.Series | xr.Dataset | xr.DataArray
Inputs: TypeAlias = Input | Sequence[Input]
Opener = Callable[[Path, ReadSettings], Sequence[Table | Cube]]

OPENERS: dict[str, Opener] = {
    **dict.fromkeys([*text.ENDINGS, *text.COMPRESSIONS], text.open_text),
    ".zip": text.open_zip,
    **dict.fromkeys([".parquet", ".pq"], frames.open_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], spreadsheet.open_workbook),
    **dict.fromkeys([".nc", ".nc4", ".cdf"], stations.open_netcdf),
    ".zarr": stations.open_zarr,
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], benchmark.open_hdf),
    **dict.fromkeys([".npz", ".npy"], benchmark.open_array),
    **dict.fromkeys([".pkl", ".pickle"], benchmark.open_pickle),
}


def open_input(given: Input, settings: ReadSettings, purpose: str) -> Sequence[Table | Cube]:
    """`purpose` names an object, which has no file name, in messages."""
    if isinstance(given, pd.DataFrame | pd.Series):
        return [frames.from_frame(pd.DataFrame(given), f"the DataFrame of {purpose}")]
    if isinstance(given, xr.DataArray):
        given = given.to_dataset(name=given.name or "value")
    if isinstance(given, xr.Dataset):
        return [stations.from_dataset(given, f"the Dataset of {purpose}", "xarray", settings)]
    if not isinstance(given, str | os.PathLike):
        raise StgnnError(
            f"Cannot read {purpose} from a {type(given).__name__}. "
            "Give a path, a pandas DataFrame or an xarray Dataset."
        )
    if not (path := Path(given)).exists():
        raise StgnnError(f"Cannot read {purpose} from {path}: there is no such file.")
    ending = ".zarr" if stations.is_zarr(path) else path.suffix.lower()
    if path.is_dir() and ending != ".zarr":
        raise StgnnError(f"{path} is a folder. Give one file for {purpose}.")
    if path.is_file() and not path.stat().st_size:
        raise StgnnError(f"{path} is empty.")
    with reading(str(path)):
        opened = OPENERS.get(ending, text.open_text)(path, settings)
    for one in opened:
        if isinstance(one, Table):
            one.path = one.path or path
    return opened


def list_inputs(given: Inputs, apart: Iterable[object]) -> tuple[list[Input], list[str]]:
    """Each folder replaced by its files, except those `apart`. Also gives notes."""
    taken = {Path(path).resolve() for path in apart if isinstance(path, str | os.PathLike)}
    inputs: list[Input] = []
    unknown: list[Path] = []
    for one in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(one, str | os.PathLike):
            inputs.append(one)
            continue
        if ((path := Path(one)) / MANIFEST).is_file():
            raise StgnnError(
                f"{path} is a folder that stgnn wrote, and cannot be read among other files. "
                "Use stgnn export to turn a network into a file."
            )
        files = [file for file in _files(path) if file.resolve() not in taken]
        usable = [f for f in files if f == path or f.is_dir() or f.suffix.lower() in OPENERS]
        if not usable and path.is_dir():
            raise StgnnError(f"{path} holds no file that ends in one of {', '.join(OPENERS)}.")
        unknown += sorted(set(files).difference(usable))
        inputs += usable
    if not inputs:
        raise StgnnError("There are no readings to read. Name a file or a folder.")
    return inputs, [f"Left out files of other kinds: {some(unknown)}."] if unknown else []


def _files(path: Path) -> list[Path]:
    if not path.is_dir() or stations.is_zarr(path):
        return [path]
    return [
        file
        for child in sorted(path.iterdir())
        if not child.name.startswith((".", "~$", "__MACOSX")) and not (child / MANIFEST).is_file()
        if not child.stem.upper().startswith(("README", "LICENSE", "LICENCE"))
        for file in _files(child)
    ]
