"""How files are read. Whatever is unset is inferred, or asked for where that is not safe."""

import re
import zoneinfo
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import NonNegativeInt, field_validator, model_validator

from stgnn.ingest.words import NO_VALUE
from stgnn.settings import Settings

Duplicates = Literal["first", "last", "mean"]
Aggregate = Literal["mean", "sum", "partial-sum"]
SkippedTimes = Literal["drop", "shift"]
EdgeValues = Literal["weight", "distance"]
Decimal = Literal[".", ","]

_MICROSECONDS = {"W": 604_800 * 10**6, "D": 86_400 * 10**6, "h": 3_600 * 10**6, "min": 60 * 10**6}
_MICROSECONDS |= {"s": 10**6, "ms": 1_000, "us": 1}
_MONTHS = {"MS": 1, "QS": 3, "YS": 12}
_UNIT_SPELLINGS = {
    "us": "us",
    "ms": "ms",
    "s": "(?i:s|sec|seconds?)",
    "min": "m|T|(?i:mins?|minutes?)",
    "h": "(?i:h|hr|hours?)",
    "D": "(?i:d|days?)",
    "W": "(?i:w|weeks?)",
    "MS": "MS?|(?i:mo|months?)",
    "ME": "ME",
    "QS": "QS?|(?i:quarters?)",
    "YS": "YS?|(?i:years?)",
}


class ReadSettings(Settings):
    """The options of `stgnn ingest`, under the same names. docs/data.md explains each."""

    time: tuple[str, ...] = ()
    sensor: str | None = None
    sensor_from: str | None = None
    variable: str | None = None
    value: str | None = None
    target: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    channel: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    timezone: str | None = None
    step: str | None = None
    start: str | None = None
    since: str | None = None
    until: str | None = None
    day_first: bool | None = None
    time_format: str | None = None
    skipped_times: SkippedTimes | None = None

    missing: tuple[str, ...] = ()
    keep: tuple[float, ...] = ()
    duplicates: Duplicates | None = None
    aggregate: Aggregate = "mean"

    encoding: str | None = None
    separator: str | None = None
    decimal: Decimal | None = None
    header_row: NonNegativeInt | None = None
    sheet: str | None = None

    edge_values: EdgeValues | None = None
    undirected: bool = False
    first_id: NonNegativeInt | None = None

    @property
    def named(self) -> tuple[str, ...]:
        """The variables that were given a role."""
        return (*self.target, *self.past, *self.known)

    @property
    def no_value(self) -> frozenset[str]:
        """The words for a missing reading, in lower case."""
        return NO_VALUE.union(word.lower() for word in self.missing)

    def ignores(self, label: str) -> bool:
        patterns = (re.escape(name).replace(r"\*", ".*") for name in self.ignore)
        return any(re.fullmatch(pattern, label, re.IGNORECASE) for pattern in patterns)

    def role(self, variable: str) -> Literal["target", "past", "known"]:
        return "known" if variable in self.known else "past" if variable in self.past else "target"

    @field_validator(
        "time", "target", "past", "known", "channel", "ignore", "missing", "keep", mode="before"
    )
    @classmethod
    def _one_or_several(cls, given: Any) -> tuple[str, ...]:
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        return tuple(dict.fromkeys(str(one).strip() for one in several if one is not None))

    @field_validator("start", "since", "until", mode="before")
    @classmethod
    def _time_as_text(cls, given: Any) -> str | None:
        return None if given is None else str(given)

    @field_validator("step", mode="before")
    @classmethod
    def _step_in_one_spelling(cls, given: Any) -> str | None:
        if given is None:
            return None
        if isinstance(given, timedelta):
            given = step_name(given // timedelta(microseconds=1))
        for unit, spellings in _UNIT_SPELLINGS.items():
            if match := re.fullmatch(rf"([1-9]\d{{0,5}})? ?(?:{spellings})", str(given).strip()):
                count = int(match[1] or 1)
                if unit in _MICROSECONDS:
                    return step_name(count * _MICROSECONDS[unit])
                return f"{count}ME" if unit == "ME" else f"{count * _MONTHS[unit]}MS"
        raise ValueError("write a step like 30s, 5min, 1h, 1D, 1W or 1month")

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, given: str | None) -> str | None:
        try:
            return given and zoneinfo.ZoneInfo(given).key
        except (KeyError, ValueError, OSError):
            raise ValueError(
                "name a zone like Europe/Berlin, UTC, or Etc/GMT-1 for UTC+1"
            ) from None

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, given: str | None) -> str | None:
        try:
            "".encode(given or "utf-8")
        except LookupError:
            raise ValueError("name an encoding like utf-8, cp1252 or shift_jis") from None
        return given

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        given = "\t" if given in ("tab", r"\t") else given
        if given is not None and (len(given.encode()) != 1 or given in '"\r\n'):
            raise ValueError('give one character, or "tab"')
        return given

    @model_validator(mode="after")
    def _each_variable_has_one_role(self) -> Self:
        for name in self.named:
            if self.named.count(name) > 1:
                raise ValueError(f'"{name}" can have only one of --target, --past and --known')
        return self


def step_name(microseconds: int) -> str:
    """A fixed step as `TimeGrid` spells it."""
    unit = next(u for u, size in _MICROSECONDS.items() if u != "W" and microseconds % size == 0)
    return f"{microseconds // _MICROSECONDS[unit]}{unit}"
