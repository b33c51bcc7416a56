"""A stage's work, and the record by which it is skipped the next time."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stgnn.folders import atomic_file

STATE = Path(".stgnn")
"""Beside the pipeline file."""


@dataclass(frozen=True)
class Done:
    summary: str
    facts: dict[str, Any] = field(default_factory=dict)
    alerts: list[str] = field(default_factory=list)
    """A stage that has any runs again the next time."""


@dataclass(frozen=True)
class Work:
    run: Callable[[], Done]
    inputs: Any
    """As JSON, whatever the outcome depends on beside the stage's settings."""
    due: bool = False
    """Whether it must run even if those are as they were."""


def read_record(path: Path) -> dict[str, Any]:
    """A record that is absent or damaged only costs doing the work again."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def write_record(path: Path, record: dict[str, Any]) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(record))
