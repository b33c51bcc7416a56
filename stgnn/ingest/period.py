"""The period that is read: the user's bounds, and times that lie far outside the rest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest.pieces import Piece
from stgnn.ingest.settings import ReadSettings
from stgnn.network.grid import DAY, TimeGrid

STRAY_GAP, STRAY_STEPS, STRAY_SHARE = 180 * DAY, 30, 0.01
NEVER_A_GAP = 20 * 365 * DAY


def within_bounds(pieces: list[Piece], settings: ReadSettings, notes: list[str]) -> list[Piece]:
    if not (settings.since or settings.until):
        return pieces
    clock = TimeGrid(pd.Timestamp(0), "1D", settings.timezone)
    since = clock.parse(settings.since or "1678").to_datetime64()
    until = clock.parse(settings.until or "2261").to_datetime64()
    kept = [piece.where((since <= piece.times) & (piece.times <= until)) for piece in pieces]
    if dropped := _count(pieces) - _count(kept):
        notes.append(f"Left out {dropped:,} readings before --since or after --until.")
    if not (kept := [piece for piece in kept if len(piece.times)]):
        raise StgnnError("No row lies between --since and --until. Change them.")
    return kept


def _count(pieces: list[Piece]) -> int:
    return sum(int(np.isfinite(piece.values).sum()) for piece in pieces)


def refuse_strays(
    pieces: Sequence[Piece],
    times: pd.Index,
    settings: ReadSettings,
    stored: pd.DatetimeIndex | None = None,
) -> None:
    """Name a mistyped year before it becomes a grid. `times` are the pieces', sorted and distinct.

    `stored` has the first and the last time of a network that they are to join.
    """
    clock = TimeGrid(pd.Timestamp(0), settings.step or "1s", settings.timezone)
    anchors = times[:0] if stored is None else stored
    ordered = pd.DatetimeIndex(times.union(anchors).unique())
    if len(ordered) < 2:
        return
    gaps = ordered[1:] - ordered[:-1]
    usual = clock.duration
    if stored is None:
        usual = max(usual, gaps.sort_values()[(len(gaps) - 1) // 2])
    # Dividing, since a multiple of a long step would overflow.
    for at in np.flatnonzero((gaps > STRAY_GAP) & (gaps / STRAY_STEPS > usual)):
        before, after = at + 1, len(ordered) - at - 1
        if stored is not None and stored[0] <= ordered[at] < stored[-1]:
            continue
        late = after <= before if stored is None else ordered[at] >= stored[-1]
        few = (after if late else before) <= max(
            3 if len(ordered) > 12 else 1, STRAY_SHARE * len(ordered)
        )
        bound = settings.until if late else settings.since
        if (few or gaps[at] > NEVER_A_GAP) and not bound:
            stray, neighbour = ordered[[at + 1, at] if late else [at, at + 1]]
            piece = next(piece for piece in pieces if (piece.times == stray).any())
            place = piece.place(piece.lines[(piece.times == stray).argmax()])
            stray, neighbour = clock.wall_clock([stray, neighbour])
            option = "--until" if late else "--since"
            raise StgnnError(
                f"{place}: the time {stray} lies {gaps[at].days:,} days "
                f"{'after' if late else 'before'} the other readings ({neighbour}). Correct it, "
                f"or give {option} with a time that leaves it out, or one that takes it in."
            )
