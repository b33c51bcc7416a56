"""How long training may go on."""

import time
from dataclasses import dataclass, replace

from stgnn.training.interrupt import interrupted


@dataclass(frozen=True)
class Budget:
    """A deadline on `time.monotonic`, a number of steps, or both.

    With no deadline nothing depends on the clock, so a seed repeats exactly.
    """

    deadline: float | None = None
    steps: int | None = None

    @property
    def seconds_left(self) -> float | None:
        if interrupted():
            return 0
        return None if self.deadline is None else max(0, self.deadline - time.monotonic())

    def keeping_back(self, seconds: float) -> "Budget":
        return self if self.deadline is None else replace(self, deadline=self.deadline - seconds)

    def first(self, seconds: float | None) -> "Budget":
        """At most this long from now."""
        return self.keeping_back(max(0, (self.seconds_left or 0) - (seconds or 0)))

    def share(self, share: float) -> "Budget":
        """The first part of what is left."""
        part = self.keeping_back((1 - share) * (self.seconds_left or 0))
        return replace(part, steps=self.steps and max(1, round(share * self.steps)))

    def after(self, steps: int) -> "Budget":
        """What is left once these steps are taken."""
        return self if self.steps is None else replace(self, steps=max(0, self.steps - steps))

    def affordable(self, wanted: int, seconds_each: float, share: float = 1) -> int:
        """How many of `wanted` items fit in a share of the time that is left. At least one."""
        if (left := self.seconds_left) is None:
            return wanted
        return min(wanted, max(1, int(share * left / max(seconds_each, 1e-12))))
