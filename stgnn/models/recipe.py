"""How a neural model is trained."""

import math
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from stgnn.nn.embedding import EMBEDDERS
from stgnn.settings import Settings, Share

WARM_UP = 0.03
SENSOR_WINDOWS_PER_BATCH = 5000


class Recipe(Settings):
    batch_size: PositiveInt | None = None
    """Windows in a step. Unset, it follows the number of sensors."""
    epochs: PositiveFloat = 30
    """The most passes over the training windows, when --max-steps is not given."""
    rate: PositiveFloat = 4e-3
    schedule: Literal["anneal", "milestones"] = "anneal"
    """Warm up and then fall to zero, or multiply by `rate_factor` at each of `milestones`."""
    milestones: tuple[Share, ...] = ()
    """As shares of the run, so that a paper's schedule fits any budget."""
    rate_factor: PositiveFloat = 0.1
    weight_decay: NonNegativeFloat = 0.5
    decoupled_decay: bool = True
    """AdamW's weight decay, not Adam's."""
    epsilon: PositiveFloat = 1e-8
    clip: PositiveFloat | None = 5.0
    averaging: Share = 0.05
    """Validate and keep a moving average of the weights, over about this share of the steps."""
    loss_in_user_units: bool = False
    """As the papers have it. Otherwise the loss is in units of a typical sensor's scale."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """For training only. `auto` takes bfloat16 where the processor has instructions for it."""
    embedding: str | None = None
    """The graph embedding that starts each sensor's own weights. Unset, all start alike."""

    @field_validator("embedding")
    @classmethod
    def _is_a_method(cls, name: str | None) -> str | None:
        if name is None or name == "none":
            return None
        EMBEDDERS[name]
        return name

    def windows_per_batch(self, sensors: int) -> int:
        return self.batch_size or min(64, max(4, SENSOR_WINDOWS_PER_BATCH // sensors))

    def rate_at(self, progress: float) -> float:
        if self.schedule == "milestones":
            return self.rate * self.rate_factor ** sum(progress >= at for at in self.milestones)
        warmth = min(1, 0.1 + progress / WARM_UP)
        return self.rate * warmth * (1 + math.cos(math.pi * min(progress, 1))) / 2
