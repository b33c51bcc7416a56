"""Numbers that stand for "no value"."""

from collections.abc import Sequence

import numpy as np

from stgnn.ingest.numbers import as_number
from stgnn.ingest.pieces import Piece
from stgnn.ingest.source import Source

LOW_CODES: tuple[float, ...] = (-99, -99.9, -99.99, -999, -999.9, -999.99, -7777, -8888)
LOW_CODES += (-9999, -9999.9, -9999.99, -32767, -32768, -99999, -999999)
HIGH_CODES = (999.9, 999.99, 9999, 9999.9, 99999, 999999, 32767, 65535, 2**31 - 1, 2**32 - 1)
FILL_SIZE = 1e30
"""Numbers this large are fill values, such as NetCDF's 9.97e36."""
FEWEST_TO_JUDGE_BY = 20


def mask_sentinels(pieces: Sequence[Piece], source: Source, notes: list[str]) -> None:
    """Blank the user's --missing numbers, and the usual codes where no reading comes near them."""
    settings = source.settings
    declared = [number for word in settings.missing if (number := as_number(word)) is not None]
    for variable in sorted({piece.variable for piece in pieces}):
        own = [piece for piece in pieces if piece.variable == variable]
        _blank(own, declared)
        before = source.sentinels.get(variable, [])
        codes = sorted({*before, *_impossible_codes(own)}.difference(settings.keep))
        for code in codes:
            if count := _blank(own, [code]):
                notes.append(
                    f'Took {count:,} values of {code:.10g} in "{variable}" for missing, since no '
                    f"reading comes near. If they are readings, add --keep={code:.10g}."
                )
        if codes:
            source.sentinels = source.sentinels | {variable: codes}


def with_float32(codes: Sequence[float]) -> np.ndarray:
    """-999.9 is another number once it has been stored in single precision."""
    with np.errstate(over="ignore"):
        return np.union1d(codes, np.array(codes, np.float32))


def _blank(pieces: list[Piece], codes: list[float]) -> int:
    count = 0
    for piece in pieces if codes else []:
        found = np.isin(piece.values, with_float32(codes))
        piece.values[found] = np.nan
        count += int(found.sum())
    return count


def _impossible_codes(pieces: list[Piece]) -> list[float]:
    usual = with_float32((*LOW_CODES, *HIGH_CODES))
    seen: set[float] = set()
    low, high, count = 0.0, 0.0, 0
    for piece in pieces:
        values = piece.values[np.isfinite(piece.values)]
        if len(values) and (values.min() <= max(LOW_CODES) or values.max() >= min(HIGH_CODES)):
            coded = np.isin(values, usual) | (np.abs(values) >= FILL_SIZE)
            seen.update(np.unique(values[coded]).tolist())
            values = values[~coded]
        low, high = values.min(initial=low), values.max(initial=high)
        count += len(values)
    impossible = [code for code in seen if code < 3 * low or code > 9 * high]
    # A signal strength can be -99, and a count 9999, so a few readings cannot rule those out.
    enough = count >= FEWEST_TO_JUDGE_BY
    return [code for code in impossible if enough or code <= -999 or code >= FILL_SIZE]
