"""The period that is read: the user's bounds, and times that lie far outside the rest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest.context import Context
from stgnn.ingest.pieces import Piece
from stgnn.network.grid import DAY, TimeGrid

STRAY_GAP, STRAY_STEPS, STRAY_SHARE = 180 * DAY, 30, 0.01
NEVER_A_GAP = 20 * 365 * DAY


def within_bounds(pieces: list[Piece], context: Context) -> list[Piece]:
    settings = context.settings
    if not (settings.since or settings.until):
        return pieces
    clock = TimeGrid(pd.Timestamp(0), "1D", settings.timezone)
    since = clock.parse(settings.since or "1678").to_datetime64()
    until = clock.parse(settings.until or "2261").to_datetime64()
    kept = [piece.where((since <= piece.times) & (piece.times <= until)) for piece in pieces]
    if dropped := _count(pieces) - _count(kept):
        context.notes.append(f"Left out {dropped:,} readings before --since or after --until.")
    if not (kept := [piece for piece in kept if len(piece.times)]):
        raise StgnnError("No row lies between --since and --until. Change them.")
    return kept


def _count(pieces: list[Piece]) -> int:
    return sum(int(np.isfinite(piece.values).sum()) for piece in pieces)


def refuse_strays(pieces: Sequence[Piece], times: pd.DatetimeIndex, context: Context) -> None:
    """Name a mistyped year before it becomes a grid. `times` are the pieces', in order."""
    settings, stored = context.settings, context.stored
    clock = TimeGrid(pd.Timestamp(0), settings.step or "1s", settings.timezone)
    span = stored.grid.times([0, stored.steps - 1]) if stored else times[:0]
    times = times.union(span).unique()
    if not len(gaps := times[1:] - times[:-1]):
        return
    usual = (
        clock.duration if stored else max(clock.duration, gaps.sort_values()[(len(gaps) - 1) // 2])
    )
    few = max(3 if len(times) > 12 else 1, STRAY_SHARE * len(times))
    for at in np.flatnonzero(
        (gaps > STRAY_GAP) & (gaps / STRAY_STEPS > usual) | (gaps > NEVER_A_GAP)
    ):
        if stored and span[0] <= times[at] < span[1]:
            continue
        before, after = at + 1, len(gaps) - at
        late = times[at] >= span[1] if stored else after <= before
        suspect = (after if late else before) <= few or gaps[at] > NEVER_A_GAP
        if suspect and not (settings.until if late else settings.since):
            raise _stray(pieces, times[[at + 1, at] if late else [at, at + 1]], clock)


def _stray(pieces: Sequence[Piece], pair: pd.DatetimeIndex, clock: TimeGrid) -> StgnnError:
    """`pair` is the stray time, and the nearest of the others."""
    piece = next(piece for piece in pieces if (piece.times == pair[0]).any())
    place = piece.place(piece.lines[(piece.times == pair[0]).argmax()])
    stray, nearest = clock.wall_clock(pair)
    side, option = ("after", "--until") if stray > nearest else ("before", "--since")
    return StgnnError(
        f"{place}: the time {stray} lies {abs(stray - nearest).days:,} days {side} the other "
        f"readings ({nearest}). Correct it, or give {option} with a time that leaves it out, or "
        "one that takes it in."
    )
