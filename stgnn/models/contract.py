"""What every model can do: fit, predict and save. It need not be a neural network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from torch import Tensor

from stgnn.errors import unknown
from stgnn.features.pipeline import Features, Needs
from stgnn.features.task import Task
from stgnn.features.windows import Batch
from stgnn.graphs.builders import Links
from stgnn.settings import Settings

if TYPE_CHECKING:
    from stgnn.models.neural import NeuralModel


class ModelSettings(Settings):
    per_sensor_scale: bool = True
    """Scale each sensor by its own mean and deviation, not all by one pair."""
    covariates: bool = False
    """Use the past-only and known-ahead variables."""
    learns_from_validation: bool = True
    """With --test-from: once validation has served, go on training on its period too."""

    def usual_window(self, horizon: int) -> int:
        """The window, if the user gives none and the history is long enough."""
        return 12

    @property
    def least_window(self) -> int:
        return 1

    def for_network(self, sensors: int) -> Self:
        """With the settings that depend on the size of the network filled in."""
        return self


class Trainer(Protocol):
    """Holds the training data and the budget."""

    validation: np.ndarray
    """Those to stop early by. There are none when a trained model catches up with newer data."""
    rate_share: float | None
    """For catching up: the share of its usual rate at which a model goes on learning."""
    steps: int
    """Steps done, which a model that has its own loop reports here."""

    @property
    def issues(self) -> np.ndarray:
        """The issue positions to learn from."""

    @property
    def random(self) -> np.random.Generator: ...

    @property
    def most_steps(self) -> int | None: ...

    def batch(self, model: "Model", issues: np.ndarray) -> Batch:
        """A batch to learn from. The model's settings must include `Augmentation`."""

    def affordable(self, wanted: int, seconds_each: float) -> int:
        """How many of `wanted` items there is time for."""

    def descend(self, model: "NeuralModel") -> None: ...


class Model(ABC):
    settings_class: ClassVar[type[ModelSettings]] = ModelSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"tuned": {}, "paper": {}}
    """Each preset's differences from the defaults of `settings_class`."""
    cost: ClassVar[float] = 1
    """How slow its forecasts are, beside a tuned network's. `auto` asks more of a slow member."""
    search_space: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """The settings that `tune` varies, each between two bounds on a logarithmic scale."""

    def __init__(self, settings: Any, features: Features, links: Tensor) -> None:
        """`links` is (source, target) of each link that training saw."""
        super().__init__()
        self.settings, self.features, self.links = settings, features, links

    @classmethod
    def configure(cls, preset: str, changes: Mapping[str, Any]) -> ModelSettings:
        if preset not in cls.presets:
            raise unknown("preset", preset, cls.presets)
        return cls.settings_class.checked({**cls.presets[preset], **changes})

    @classmethod
    @abstractmethod
    def needs(cls, settings: Any, task: Task) -> Needs:
        """The inputs to prepare."""

    @classmethod
    def check(cls, settings: Any, task: Task, links: int) -> None:
        """Refuse, before any work, a task that this model cannot take."""

    def fit(self, trainer: Trainer) -> None:
        """Learn, or go on learning, from the trainer's data."""

    @abstractmethod
    def predict(self, batch: Batch) -> Tensor:
        """Scaled float32 forecasts, (sensors, batch, horizon, targets)."""

    def tensors(self) -> dict[str, Tensor]:
        """All that `fit` learned."""
        return {}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Take back what `tensors` gave."""

    def learned_links(self, neighbours: int) -> Links | None:
        """The heaviest links into each sensor of a graph that the model learned, if it has one."""
        return None

    @property
    def size(self) -> int:
        """The number of learned parameters."""
        return 0
