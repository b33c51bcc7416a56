"""What a user asks of a training."""

from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from stgnn.errors import StgnnError
from stgnn.features.augmentation import Augmentation
from stgnn.features.calendar import holiday_calendar
from stgnn.forecasting.fitted import FittedModel
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.models.recipe import Recipe
from stgnn.settings import Settings

AUTO, LEADING_MODEL = "auto", "graph-wavenet"
NO_COUNTRY = "none"
HOW_TO_TRAIN = {*Recipe.model_fields, *Augmentation.model_fields}
"""The settings that a warm start may change."""


class Request(Settings):
    """The model that a user asked for."""

    model: str = AUTO
    preset: str = "tuned"
    horizon: PositiveInt | None = None
    window: PositiveInt | None = None
    country: str | None = None
    seed: NonNegativeInt = 0
    changes: dict[str, Any] = {}  # noqa: RUF012  (pydantic copies defaults)

    @model_validator(mode="before")
    @classmethod
    def _a_paper_is_one_model(cls, values: dict[str, Any]) -> dict[str, Any]:
        undecided = values.get("preset") == "paper" and values.get("model", AUTO) == AUTO
        return values | {"model": LEADING_MODEL} if undecided else values

    def settings(self) -> ModelSettings:
        """For `auto`, those of its leading candidate."""
        if self.country not in (None, NO_COUNTRY):
            holiday_calendar(self.country)
        name = LEADING_MODEL if self.model == AUTO else self.model
        return MODELS[name].configure(self.preset, self.changes)

    @classmethod
    def of(cls, model: FittedModel) -> "Request":
        """The request that a model came from."""
        return cls.checked({name: model.training[name] for name in cls.model_fields})

    def going_on_from(self, parent: FittedModel) -> "Request":
        """The parent's request, with this one's seed and way of training."""
        before = Request.of(parent)
        after = before.changed(seed=self.seed, changes=before.changes | self.changes)
        own = self.model_dump(exclude={"seed", "changes"}, exclude_defaults=True)
        held = before.model_dump() | {"country": before.country or NO_COUNTRY}
        held |= before.settings().model_dump()
        for name, value in (own | after.settings().model_dump(exclude=HOW_TO_TRAIN)).items():
            if value != held[name]:
                raise StgnnError(
                    f"The model given with --from has {name} {held[name]}, and a warm start cannot "
                    f"change that to {value}. Leave the option out, or train without --from."
                )
        return after


class Limits(Settings):
    time_limit: PositiveFloat | None = None
    max_steps: PositiveInt | None = None
