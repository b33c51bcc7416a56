"""What training reports while it runs."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """Sent after each step. Errors are mean absolute errors in the first target's units."""

    stage: str
    step: int
    done: float
    """The share of the stage."""
    rate: float
    training_error: float
    """Since the last validation."""
    validation_error: float | None
    """Only after a step that was followed by a validation. It has outages, as training has."""


Listener = Callable[[Progress], None]
