"""The error for mistakes that a user can mend, and helpers for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class StgnnError(Exception):
    """Bad input or settings. The message names the cause and the mend."""


class WriteError(StgnnError, OSError):
    """The disk is full, or may not be written."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def unknown(kind: str, name: str, choices: Iterable[str]) -> StgnnError:
    """The error for a name that is not among the choices, with the nearest one."""
    choices = sorted(choices)
    nearest = get_close_matches(name, choices, n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return StgnnError(f'There is no {kind} "{name}".{hint} Choose from: {", ".join(choices)}.')
