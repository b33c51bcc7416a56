"""Local times to UTC, through the nights when the clocks change."""

from dataclasses import replace
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest.context import Context
from stgnn.ingest.pieces import File, Piece
from stgnn.ingest.placing import OPEN_READINGS
from stgnn.ingest.settings import ReadSettings
from stgnn.network.dataset import held_tables
from stgnn.network.network import SensorNetwork

HOUR = np.timedelta64(1, "h")


def to_one_zone(files: list[File], context: Context) -> list[Piece]:
    """All pieces in UTC, or all as they are written if nothing gives a zone."""
    aware = [file for file in files if file.in_utc]
    is_inferred = bool(aware) and context.settings.timezone is None
    if is_inferred:
        _settle_zone(aware, context)
    pieces, zone = [], context.settings.timezone
    for file in files:
        if not zone or file.in_utc or file.utc_by_convention:
            pieces += file.pieces
        elif is_inferred or context.source.needs_offsets:
            raise StgnnError(
                f"{file.name} has times without a UTC offset, and other readings have one. "
                "Write the offsets, or name the zone with --timezone when you ingest."
            )
        else:
            pieces += _to_utc(file.pieces, zone, context)
    return pieces


def _settle_zone(aware: list[File], context: Context) -> None:
    if context.source.remembered:
        raise StgnnError(
            f"{aware[0].name} has times with a UTC offset, and the network has no time zone. "
            "Leave the offsets out, or ingest everything again with --timezone."
        )
    zones = {file.zone for file in aware if file.zone}
    is_named = len(zones) == 1 and zones <= available_timezones()
    context.settle(timezone=min(zones) if is_named else "UTC")
    if not is_named and (zones or any(file.has_local_offsets for file in aware)):
        context.source.needs_offsets = True
        context.notes.append(
            "The times have offsets but name no zone, so the network is in UTC. "
            "For local hours and days, add --timezone."
        )


def _to_utc(pieces: list[Piece], zone: str, context: Context) -> list[Piece]:
    """Convert the pieces of one file, whose order of rows tells a repeated hour's passes apart.

    If the file has only one pass, that is the first, unless the stored network has had it.
    """
    earlier = [_instants(piece.times, zone, first_pass=True) for piece in pieces]
    later = [_instants(piece.times, zone, first_pass=False) for piece in pieces]
    repeated = {n: rows for n in range(len(pieces)) if (rows := later[n] > earlier[n]).any()}
    if repeated:
        rows = pd.concat([_rows(pieces[n], n, doubt) for n, doubt in repeated.items()])
        moved = dict(
            iter(_second_pass(rows, pieces, zone, context.settings).groupby("piece")["row"])
        )
        if not moved and (stored := context.stored):
            moved = {n: _follows_stored(stored, pieces[n], earlier[n], later[n]) for n in repeated}
        for number, second in moved.items():
            earlier[number][second] = later[number][second]
    converted = []
    for piece, times in zip(pieces, earlier, strict=True):
        if (skipped := np.isnat(times)).any():
            # A date stands for its day, also where the clocks skip its midnight.
            dates = (piece.times == piece.times.astype("datetime64[D]")).all()
            odd = piece.where(skipped)
            times[skipped] = _shifted(odd, zone) if dates else _skipped(odd, zone, context)
        piece = replace(piece, times=times)
        converted.append(piece.where(~np.isnat(times)) if skipped.any() else piece)
    return converted


def _instants(local: np.ndarray, zone: str, *, first_pass: bool) -> np.ndarray:
    codes, distinct = pd.factorize(local)
    summer, winter = (
        pd.DatetimeIndex(distinct)
        .tz_localize(zone, np.full(len(distinct), dst), "NaT")
        .tz_convert(None)
        .to_numpy()
        for dst in (True, False)
    )
    return (np.minimum if first_pass else np.maximum)(summer, winter)[codes]


def _rows(piece: Piece, number: int, repeated: np.ndarray) -> pd.DataFrame:
    ids, codes = piece.sensors
    series = ids[codes[:, 0]] if piece.sensors.by_row else ids[0]
    columns = {"time": piece.times, "repeated": repeated, "row": np.arange(len(repeated))}
    return pd.DataFrame(columns | {"variable": piece.variable, "series": series, "piece": number})


def _second_pass(
    rows: pd.DataFrame, pieces: list[Piece], zone: str, settings: ReadSettings
) -> pd.DataFrame:
    """The rows of a repeated hour that come after the clock went back."""
    rows = rows.reset_index(drop=True)
    moves = rows[~rows["repeated"]].groupby(["variable", "series"])["time"].diff()
    forward, backward = (moves > pd.Timedelta(0)).sum(), (moves < pd.Timedelta(0)).sum()
    rows = rows[rows["repeated"]][:: -1 if backward > forward else 1]
    # Half a day's shift keeps a change at midnight within one night.
    night = [rows["variable"], rows["series"], (rows["time"] + 12 * HOUR).dt.floor("D")]
    again = rows.duplicated(["variable", "series", "time"])
    if min(forward, backward) > 0.1 * max(forward, backward):
        if again.any() and not settings.duplicates:
            row = rows[again].iloc[0]
            piece = pieces[row["piece"]]
            raise StgnnError(
                f"{piece.place(piece.lines[row['row']])}: the clocks in {zone} show {row['time']} "
                "twice, and the rows are in no order that tells the two apart. Sort the rows by "
                "time, write UTC offsets, or merge the two with --duplicates mean."
            )
        return rows[:0]
    went_back = rows["time"] < rows.groupby(night)["time"].cummax()
    return rows[again | went_back.groupby(night).cummax()]


def _follows_stored(
    stored: SensorNetwork, piece: Piece, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """The rows of a repeated hour whose first pass a live feed has already delivered."""
    moved = np.zeros(len(first), bool)
    if piece.variable not in stored.dataset:
        return moved
    sensors = 0 if piece.shared else piece.sensors.among(stored.sensors.index)
    columns = np.broadcast_to(sensors, piece.values.shape)
    for time in np.unique(first[second > first]):
        rows = first == time
        start, stop = stored.grid.floor([time, second[rows][0]])
        if stored.grid.time(start) != time or OPEN_READINGS in held_tables(stored):
            continue
        hour = stored.readings([piece.variable], start, stop + 2)[:, columns[rows], 0]
        new = piece.values[rows]
        given = np.isfinite(new) & (columns[rows] >= 0)
        is_first, is_second = ((hour[at] == new).all(axis=1, where=given) for at in (0, -2))
        live = (given & np.isfinite(hour[:-2]).any(axis=0) & np.isnan(hour[-1])).any(axis=1)
        moved[rows] = ~is_first & (is_second | live)
    return moved


def _skipped(piece: Piece, zone: str, context: Context) -> np.ndarray:
    """The instants for local times that never were: NaT, unless they are to be shifted."""
    settings, filled = context.settings, np.isfinite(piece.values).any(axis=1)
    none = np.full(len(filled), "NaT", "datetime64[us]")
    if not filled.any():
        return none
    first = filled.argmax()
    place, time = piece.place(piece.lines[first]), pd.Timestamp(piece.times[first])
    if settings.skipped_times is None:
        raise StgnnError(
            f"{place}: there is a reading at {time}, a time that the clocks in {zone} skip. "
            "Choose --skipped-times drop, or shift to move it on by the hour. If the logger keeps "
            "standard time all year, give its fixed zone, like --timezone Etc/GMT-1 for UTC+1."
        )
    done = "Dropped" if settings.skipped_times == "drop" else "Shifted"
    context.notes.append(
        f"{done} {filled.sum():,} rows at times that the clocks skip, from {place} ({time})."
    )
    return none if settings.skipped_times == "drop" else _shifted(piece, zone)


def _shifted(piece: Piece, zone: str) -> np.ndarray:
    """As a clock shows them that has not been put forward."""
    return _instants(piece.times - 3 * HOUR, zone, first_pass=True) + 3 * HOUR
