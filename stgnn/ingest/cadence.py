"""Find how often the sensors report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stgnn.errors import StgnnError
from stgnn.ingest.pieces import Piece
from stgnn.ingest.settings import step_name
from stgnn.network.grid import DAY, HOUR, MEAN_MONTH, TimeGrid

SAMPLED_SENSORS = 64
FEW_GAPS = 20
_ROUND_STEPS = (
    "1ms 10ms 100ms 200ms 500ms 1s 2s 5s 10s 15s 30s 1min 2min 5min 10min 15min 20min 30min "
    "1h 2h 3h 4h 6h 8h 12h 1D 2D 7D 14D"
)
ROUND_TICKS = pd.to_timedelta(_ROUND_STEPS.split()).as_unit("us").asi8


class Cadence(NamedTuple):
    """How often a sensor reports."""

    step: str
    regular: bool
    """Whether the gaps between readings are whole steps."""
    gaps: int
    """How many gaps of one step showed it."""

    @property
    def duration(self) -> pd.Timedelta:
        return duration_of(self.step)


def duration_of(step: str) -> pd.Timedelta:
    return TimeGrid(pd.Timestamp(0), step).duration


def count_stamps(pieces: Sequence[Piece]) -> pd.Series:
    """The number of cells at each time, in order of time."""
    counts = [pd.Series(p.times).value_counts(sort=False) * p.values.shape[1] for p in pieces]
    return pd.concat(counts).groupby(level=0).sum()


def find_cadence(pieces: Sequence[Piece], stamps: pd.Series, zone: str | None) -> Cadence | None:
    """From the gaps within each sensor's series, so that sensors may report at different times."""
    series = _series(pieces, filled_only=False)
    cadence = _cadence(series, zone)
    if cadence and not cadence.regular:
        cadence = _cadence(_series(pieces, filled_only=True), zone) or cadence
    if sum(len(times) - 1 for times in series) >= FEW_GAPS:
        return cadence
    # So few rows may show the step only when the sensors are taken together, and never surely.
    together = _cadence([stamps.index.to_numpy()], zone)
    if together and (
        cadence is None or (together.regular and 1 < cadence.duration / together.duration <= 3)
    ):
        return together._replace(gaps=0)
    return cadence


def check_same_step(cadence: Cadence | None, steps: set[str], *, sparse_is_fine: bool) -> None:
    """Refuse readings whose step is none of those remembered."""
    if cadence is None or cadence.duration in map(duration_of, steps):
        return
    finest = min(steps, key=duration_of)
    ratio = cadence.duration / duration_of(finest)
    if ratio > 1:
        differs = cadence.regular and cadence.gaps >= 3 and not sparse_is_fine
    else:
        differs = cadence.gaps >= 2 if cadence.regular else cadence.gaps >= FEW_GAPS and ratio < 0.5
    if differs:
        raise StgnnError(
            f"These readings come every {cadence.step}, and those before came every {finest}. "
            "Give readings at that step, or ingest these as a network of their own, with --step."
        )


def _series(pieces: Sequence[Piece], *, filled_only: bool) -> list[np.ndarray]:
    """The sorted times of some sensors. Which ones does not depend on the order of the rows."""
    ids = pd.Index(np.concatenate([piece.sensors.ids for piece in pieces])).unique().sort_values()
    chosen = ids[:: max(1, len(ids) // SAMPLED_SENSORS)]
    found: dict[tuple[str, int], list[np.ndarray]] = {}
    for piece in pieces:
        sensor = piece.sensors.among(chosen)
        wanted = (sensor >= 0) & (np.isfinite(piece.values) if filled_only else True)
        rows, columns = np.nonzero(np.broadcast_to(wanted, piece.values.shape))
        owners = np.broadcast_to(sensor, piece.values.shape)[rows, columns]
        for owner, at in pd.Series(owners).groupby(owners).indices.items():
            found.setdefault((piece.variable, owner), []).append(piece.times[rows[at]])
    return [np.unique(np.concatenate(parts)) for parts in found.values()]


def _cadence(series: list[np.ndarray], zone: str | None) -> Cadence | None:
    if not len(gaps := _gaps(series)):
        return None
    clock = TimeGrid(pd.Timestamp(0), "1D", zone)
    if np.quantile(gaps, 0.25) >= _ticks(0.95 * DAY):
        local = [clock.wall_clock(times) for times in series]
        gaps = _gaps([times.to_numpy() for times in local])
        if monthly := _monthly(local, gaps):
            return monthly
    elif zone and np.median(gaps) > _ticks(HOUR):
        gaps = _gaps([run for times in series for run in _between_clock_changes(times, clock)])
        if not len(gaps):
            return None
    sizes, counts = np.unique(gaps, return_counts=True)
    smallest = int(sizes[counts >= 0.05 * len(gaps)].min(initial=sizes[-1]))
    if len(gaps) < FEW_GAPS and (common := int(np.gcd.reduce(sizes))) >= smallest / 3:
        smallest = common if common in ROUND_TICKS else smallest
    if np.mean(gaps % smallest == 0) >= 0.95:
        return Cadence(step_name(smallest), True, int((gaps == smallest).sum()))
    # Gaps of two steps and more are outages, and would pull the median up.
    usual = np.median(single := gaps[gaps <= 2 * np.quantile(gaps, 0.25)])
    nearest = int(ROUND_TICKS[np.abs(np.log(ROUND_TICKS / usual)).argmin()])
    return Cadence(step_name(nearest), False, len(single))


def _between_clock_changes(times: np.ndarray, clock: TimeGrid) -> list[np.ndarray]:
    """On a local clock, the gap over a change is odd, as is that after a reading that it moved."""
    odd = clock.utc_offsets(times[:-1] - np.timedelta64(1, "h")) != clock.utc_offsets(times[1:])
    return np.split(times, np.flatnonzero(odd) + 1)


def _monthly(local: list[pd.DatetimeIndex], gaps: np.ndarray) -> Cadence | None:
    if np.quantile(gaps, 0.25) < _ticks(27 * DAY):
        return None
    regular = all(times.is_month_end.all() or times.day.nunique() == 1 for times in local)
    if not regular and not ((gaps % gaps.min()).any() and (gaps % _ticks(7 * DAY)).any()):
        return None
    months = np.round(gaps / _ticks(MEAN_MONTH)).astype(int).clip(1)
    count = int(np.gcd.reduce(months) if regular else np.quantile(months, 0.25))
    return Cadence(f"{count}MS", regular, int((months == count).sum()))


def _gaps(series: list[np.ndarray]) -> np.ndarray:
    gaps = np.concatenate([np.zeros(0, np.int64), *(np.diff(t).astype(np.int64) for t in series)])
    return gaps[gaps > 0]


def _ticks(duration: pd.Timedelta) -> int:
    return duration // pd.Timedelta(microseconds=1)
