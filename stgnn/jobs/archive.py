"""The archive of issued forecasts.

Each part holds a fixed span of issue times and is named after it. So adding a forecast rewrites
one small file, and a period is read without listing the folder, however old the archive is.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stgnn.errors import StgnnError
from stgnn.jobs.parts import ARCHIVE_FORMAT, TIME_IN_NAME, holds_parts, read_manifest, write_draft
from stgnn.network.grid import TimeGrid

log = logging.getLogger(__name__)

ROWS_PER_PART, MOST_ISSUES_PER_PART = 250_000, 288
TEXT = ["sensor_id", "variable", "status", "model", "model_version", "source"]


def add(
    folder: Path, table: pd.DataFrame, grid: TimeGrid, levels: Sequence[float], *, live: bool
) -> None:
    """Keep one model's forecast for one issue time, unless the archive has one already.

    `live` says that it was issued from fresh readings, and not in a replay.
    """
    with ARCHIVE_FORMAT.writing(folder):
        if not holds_parts(folder):
            issues = min(MOST_ISSUES_PER_PART, max(1, ROWS_PER_PART // len(table)))
            seconds = math.ceil(issues * grid.duration.total_seconds())
            layout = {"step": grid.step, "timezone": grid.timezone, "part_seconds": seconds}
            ARCHIVE_FORMAT.describe(folder, layout | {"quantiles": levels, "live": live})
        manifest = ARCHIVE_FORMAT.read(folder)
        check_grid(folder, manifest, grid)
        if tuple(manifest["quantiles"]) != tuple(levels):
            raise StgnnError(
                f"The archive {folder} is one table with the quantiles {manifest['quantiles']}, "
                f"and cannot take {list(levels)}. Change --quantile, or name another --archive."
            )
        if live and not manifest["live"]:
            ARCHIVE_FORMAT.describe(folder, manifest | {"live": True})

        issued, model = table[["issue_time", "model"]].iloc[0]
        (path,) = _spanning(folder, manifest, grid.parse(issued), grid.parse(issued))
        earlier = list(_read(path)) if path.exists() else []
        same = [it[(it["issue_time"] == issued) & (it["model"] == model)] for it in earlier]
        if not sum(map(len, same)):
            write_draft(folder, [*earlier, table]).replace(path)
        elif not np.array_equal(pd.concat(same)["forecast"], table["forecast"]):
            log.warning(
                "The archive has a different forecast that this model issued at %s. "
                "It keeps that first one.",
                issued,
            )


def check_grid(folder: Path, manifest: dict[str, Any], grid: TimeGrid) -> None:
    step, zone = manifest["step"], manifest["timezone"]
    if (TimeGrid(grid.origin, step).duration, zone) != (grid.duration, grid.timezone):
        raise StgnnError(
            f"The forecasts in {folder} have a step of {step} and the time zone {zone}, and the "
            f"data has {grid.step} and {grid.timezone}. Name another --archive."
        )


def issued_between(folder: Path, grid: TimeGrid, first: int, last: int) -> Iterator[pd.DataFrame]:
    """In pieces, the rows of an archive or a batch job that were issued at these positions."""
    manifest = read_manifest(folder)
    check_grid(folder, manifest, grid)
    start, end = times = grid.times([first, last])
    if manifest["kind"] == "archive":
        paths = [path for path in _spanning(folder, manifest, start, end) if path.exists()]
    else:
        paths = [
            folder / part["file"]
            for part in manifest["parts"]
            if grid.parse(part["from"]) <= end and start <= grid.parse(part["to"])
        ]
    for path in paths:
        for rows in _read(path):
            yield rows[rows["issue_time"].between(*grid.shown(times))]


def _spanning(
    folder: Path, manifest: dict[str, Any], start: pd.Timestamp, end: pd.Timestamp
) -> list[Path]:
    """Where the parts for some issue times are, or would be."""
    span = pd.Timedelta(seconds=manifest["part_seconds"])
    times = pd.date_range(start.floor(span), end, freq=span)
    return [folder / f"{time:{TIME_IN_NAME}}.parquet" for time in times]


def _read(path: Path) -> Iterator[pd.DataFrame]:
    try:
        with pq.ParquetFile(path, read_dictionary=TEXT, page_checksum_verification=True) as file:
            for rows in file.iter_batches(ROWS_PER_PART):
                yield rows.to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise StgnnError(
            f"{path} cannot be read ({error}). Restore it from a copy, or move it elsewhere."
        ) from None
