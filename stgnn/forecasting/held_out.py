"""How much of the test period a time limit can afford to score."""

import math
from dataclasses import dataclass

from stgnn.features.split import issues_for
from stgnn.forecasting.feedback import FEEDBACK_HORIZONS
from stgnn.forecasting.workbench import Workbench
from stgnn.training.budget import Budget

SECONDS_PER_VALUE = 2e-7
"""Beside the model's own time: the baselines, the intervals and the sums."""
SECONDS_PER_READING = 1e-7
"""What a step of the period costs for each sensor, even if no forecast is issued at it."""
SHORT_STRIDE = 5


@dataclass(frozen=True)
class HeldOut:
    bench: Workbench
    seconds_per_forecast: float

    @property
    def issues(self) -> range:
        split = self.bench.split
        return issues_for(split.test, split.end, self.bench.task.horizon)

    def seconds(self, every: int = 1) -> float:
        """To score every so many issue times."""
        task, steps = self.bench.task, len(self.issues)
        count, series = math.ceil(steps / every), len(task.sensors) * len(task.targets)
        # The intervals judge earlier forecasts too, which a long stride does not share.
        earlier = min(steps / task.horizon, count * (FEEDBACK_HORIZONS + 1)) * (every > 1)
        rows = min(steps, count * (task.window + (FEEDBACK_HORIZONS + 2) * task.horizon))
        forecasts = count * (3 if self.bench.plan.rival else 1) + earlier
        preparing = 2 * self.bench.seconds_per_row + SECONDS_PER_READING * series
        each = self.seconds_per_forecast + SECONDS_PER_VALUE * series * task.horizon
        return forecasts * each + rows * preparing * (2 if self.bench.plan.rival else 1)

    def affordable(self, budget: Budget) -> range:
        """Evenly spaced issue positions: all of them if there is time."""
        left, every = budget.seconds_left, 1
        while left is not None and every < len(self.issues) and self.seconds(every) > left:
            every = math.ceil(1.1 * every)
        # A long stride that divides the day would score the same few hours again and again.
        while every > SHORT_STRIDE and math.gcd(every, 2 * 3 * 5 * 7) > 1:
            every += 1
        return self.issues[::every]
