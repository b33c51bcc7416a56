"""Written dates and clock times to instants."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from stgnn.ingest.table import plain_text

_ZONE = r"(?P<zone>z|utc|gmt|(?:utc|gmt)? ?[-+]\d\d?(?::?\d\d)?)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?"
    rf"(?P<half>[ap]\.?m\.?)? ?{_ZONE}"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(?![\d:])")
_EARLIEST, _LATEST = np.datetime64("1678", "us"), np.datetime64("2262", "us")


def proven_day_first(cells: Iterable[str]) -> bool | None:
    """Whether dates like 01/02/2024 have the day first, if any of them shows it."""
    dates = [match for cell in cells if (match := _DAY_AND_MONTH.search(cell))]
    # No convention puts the month first between dots.
    day = sum(int(date[1]) > 12 or (date[2] == "." and int(date[3]) <= 12) for date in dates)
    month = sum(int(date[3]) > 12 for date in dates)
    return day >= month if day or month else None


def needs_order(cell: str) -> bool:
    """Whether a date changes, or fails, if its day and month are swapped."""
    match = _DAY_AND_MONTH.search(cell)
    return match is not None and int(match[1]) != int(match[3])


def may_be_year_first(cells: Iterable[str]) -> bool:
    """Whether dates like 24-03-05 vary more in their last part than in their first."""
    dates = [m for cell in cells if (m := _DAY_AND_MONTH.search(cell)) and len(m[4]) == 2]
    first, middle, last = ({int(date[part]) for date in dates} for part in (1, 3, 4))
    possible = max(middle, default=0) <= 12 and max(last, default=0) <= 31 and 0 not in last
    return possible and len(last) > len(first) and first != {1}


def split_stamps(cells: pa.Array) -> tuple[pd.Series, pd.DataFrame]:
    """Each cell's date as text, and its clock time as `read_clocks` gives it."""
    text = plain_text(cells)
    text = text.str.replace(r"^(\d{8})[t ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", regex=True)
    text = text.str.replace(r"^([\d/-]{8,10})[t ](\d\d)(\d\d)(\D|$)", r"\1 \2:\3\4", regex=True)
    text = text.str.replace(r"^([\d/.-]{8,10})[t ](\d\d?)( ?[ap]m|z|$)", r"\1 \2:00\3", regex=True)
    text = text.str.replace(r" (\d\d?)\.(\d\d)$", r" \1:\2", regex=True)
    text = text.where(text.str.contains(":"), text + " 0:00")
    parts = _extract(text, rf"^(?P<date>.*?),?[t _]+{_CLOCK}(?P<year> \d{{4}})?$")
    return parts["date"] + parts["year"], _clock(parts)


def read_clocks(cells: pa.Array) -> pd.DataFrame:
    """`time` since midnight and UTC `offset`, from cells like "7", "07:30" and "0730 UTC"."""
    text = plain_text(cells).str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    # Beside 2300, a bare 15 is a quarter past midnight.
    if text.str.match(r"\d{3,4}(\D|$)").any():
        text = text.mask(text.str.fullmatch(r"\d\d?"), text.str.zfill(4))
    text = text.str.replace(r"^(\d\d?)(\d\d)(\D|$)", r"\1:\2\3", regex=True)
    text = text.str.replace(r"^(\d\d?)( ?[a-z]|$)", r"\1:00\2", regex=True)
    return _clock(_extract(text, f"^{_CLOCK}$"))


def read_dates(dates: pd.Series, day_first: bool | None) -> np.ndarray:
    codes, distinct = pd.factorize(dates.fillna(""))
    return np.array([_date(text, day_first) for text in distinct], "datetime64[us]")[codes]


def read_counts(numbers: np.ndarray, format: str | None) -> tuple[np.ndarray, bool]:
    """Digits like 20240305, or else epoch numbers. Also says whether they are UTC."""
    size = np.nanmedian(np.abs(numbers)) if np.isfinite(numbers).any() else 0
    if format == "excel":
        return _since("1899-12-30", np.round(numbers * 86_400) * 1e6), False
    digits = len(f"{size:.0f}")
    if digits in (4, 6, 8, 10, 12, 14):
        text = pd.Series(numbers).map("{:.0f}".format)
        times = pd.to_datetime(text, format="%Y%m%d%H%M%S"[: digits - 2], errors="coerce")
        times = times.where((text.str.len() == digits) & (times.dt.year >= 1800))
        # 2024030508 is also a second of 2034, but few epoch numbers in a row read as dates.
        recent = times.dt.year.between(1900, 2099).sum() > 0.9 * np.isfinite(numbers).sum()
        if digits < 10 or recent:
            return times.to_numpy("datetime64[us]"), False
    if size < 1e8:
        return np.full(len(numbers), "NaT", "datetime64[us]"), False
    per_second = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], size)
    return _since("1970-01-01", numbers * (1e6 / per_second)), True


def plausible(times: np.ndarray) -> np.ndarray:
    """NaT in place of times that no zone database covers."""
    return np.where((times >= _EARLIEST) & (times < _LATEST), times, np.datetime64("NaT", "us"))


def _since(epoch: str, microseconds: np.ndarray) -> np.ndarray:
    usable = np.where(np.abs(microseconds) < 1e17, np.round(microseconds), np.nan)
    return np.datetime64(epoch, "us") + usable.astype("timedelta64[us]")


def _extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    groups = pc.extract_regex(pa.table({"text": text})[0].combine_chunks(), pattern)
    return pa.Table.from_arrays(groups.flatten(), [group.name for group in groups.type]).to_pandas()


def _clock(parts: pd.DataFrame) -> pd.DataFrame:
    hour, minute, second = (_number(parts[name]) for name in ("hour", "minute", "second"))
    half = parts["half"].str[:1]
    valid = np.where(half == "", hour <= 24, hour <= 12)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    seconds = np.where(valid, hour * 3600 + minute * 60 + np.nan_to_num(second), np.nan)
    codes, zones = pd.factorize(parts["zone"].fillna(""))
    offsets = np.array([_offset(zone) for zone in zones], "timedelta64[m]")[codes]
    time = np.round(seconds * 1e6).astype("timedelta64[us]")
    return pd.DataFrame({"time": time, "offset": offsets.astype("timedelta64[us]")})


def _number(text: pd.Series) -> np.ndarray:
    return pa.array(text.mask(text == "").str.replace(",", ".")).cast(pa.float64()).to_numpy(False)


def _offset(zone: str) -> int | None:
    if not (match := re.search(r"([-+])(\d\d??):?(\d\d)?$", zone)):
        return 0 if zone else None
    minutes = int(match[2]) * 60 + int(match[3] or 0)
    return -minutes if match[1] == "-" else minutes


@lru_cache(maxsize=2**16)
def _date(text: str, day_first: bool | None) -> datetime | None:
    try:
        if match := _DAY_AND_MONTH.search(text):
            day, month = (match[1], match[3]) if day_first else (match[3], match[1])
            year = "%Y" if len(match[4]) == 4 else "%y"
            return datetime.strptime(f"{day} {month} {match[4]}", f"%d %m {year}")
        if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", text):
            return datetime(int(match[1]), int(match[2]), int(match[3] or 1))
        # dateutil fills what is lacking from a default. Only the day may be lacking.
        one, other = (parser.parse(text, default=datetime(year, year - 3, 1)) for year in (4, 8))
    except (ValueError, OverflowError):
        return None
    return one if one == other and one.tzinfo is None else None
