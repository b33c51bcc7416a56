"""The base of the neural models: a preset's inputs, an architecture, and a preset's head."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import psutil
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from stgnn.errors import StgnnError
from stgnn.features.augmentation import Augmentation
from stgnn.features.pipeline import Features, Needs
from stgnn.features.task import Task
from stgnn.features.windows import Batch
from stgnn.models.contract import Model, ModelSettings, Trainer
from stgnn.models.recipe import Recipe
from stgnn.nn.inputs import Context, Inputs, PlainHead, PlainInputs, RichHead, RichInputs
from stgnn.nn.spatial import BLOCKS
from stgnn.nn.spatial.block import BlockSettings, BlockSpec
from stgnn.settings import Share

PAPER: Mapping[str, Any] = {
    "inputs": "time-of-day",
    "per_sensor_scale": False,
    "covariates": False,
    "patch": 1,
    "batch_size": 64,
    "epochs": 100,
    "rate": 1e-3,
    "schedule": "milestones",
    "weight_decay": 1e-4,
    "decoupled_decay": False,
    "averaging": 0,
    "outages": 0,
    "rescaling": 0,
    "learns_from_validation": False,
    "loss_in_user_units": True,
}
"""What the published recipes share."""

MOST_SENSORS_AT_ONCE = 1250
"""A larger network trains on clusters, where the model allows it."""
REGION, REGIONS_IN_A_CLUSTER = 64, 8


class NeuralSettings(ModelSettings, BlockSettings, Recipe, Augmentation):
    """The defaults are the tuned preset."""

    inputs: Literal["rich", "time-of-day", "readings"] = "rich"
    covariates: bool = True
    channels: PositiveInt = 32
    """The width of the architecture."""
    hidden: PositiveInt = 64
    """The width of the head."""
    patch: PositiveInt = 1
    """Steps of the window that rich inputs merge into one."""
    surprise: bool = True
    """Whether rich inputs say outright how far each reading lay from its usual value."""
    dropout: Share = 0.2
    values_per_pass: ClassVar[int | None] = None
    """The most that one layer should give in a pass. Unset where windows affect each other."""

    @property
    def rich(self) -> bool:
        return self.inputs == "rich"

    @property
    def mixes_sensors(self) -> bool:
        return self.spatial != "none"

    @property
    def trains_on_clusters(self) -> bool:
        """False where a layer spans all the sensors."""
        return not BLOCKS[self.spatial].spans_the_graph

    def windows_per_pass(self, batch: Batch) -> int | None:
        """Of a batch, to take forward and back at once on a CPU. None is the whole batch."""
        if self.values_per_pass is None:
            return None
        return self._fitting_a_pass(len(batch.sensors), len(batch), batch.task.window)

    def largest_pass(self, task: Task) -> tuple[int, int]:
        """The sensors and the windows that training on a CPU takes at once."""
        sensors = len(task.sensors)
        if self.trains_on_clusters and sensors > MOST_SENSORS_AT_ONCE:
            sensors = REGION * REGIONS_IN_A_CLUSTER
        return sensors, self._fitting_a_pass(sensors, self.windows_per_batch(sensors), task.window)

    def steps_in(self, window: int) -> float:
        """Those that the architecture gets."""
        return window / (self.patch if self.rich else 1)

    def usual_window(self, horizon: int) -> int:
        return 16 if self.rich else 12

    def _fitting_a_pass(self, sensors: int, windows: int, window: int) -> int:
        values = sensors * windows * self.steps_in(window) * self.channels
        return math.ceil(windows / math.ceil(values / (self.values_per_pass or values)))


class NeuralModel(Model, nn.Module):
    """A subclass builds its layers from `self.inputs`, `self.blocks` and `self.make_head`."""

    settings_class: ClassVar[type[NeuralSettings]] = NeuralSettings
    presets: ClassVar = {"tuned": {}, "paper": PAPER}
    search_space: ClassVar = {
        "rate": (1e-3, 1e-2),
        "weight_decay": (0.02, 2.0),
        "dropout": (0.02, 0.4),
        "channels": (16, 64),
        "hidden": (32, 192),
    }

    def __init__(self, settings: NeuralSettings, features: Features, links: Tensor) -> None:
        super().__init__(settings, features, links)
        self.task = features.task
        self.blocks = BlockSpec(settings, self.task.sensors, links)
        self.progress = 1.0
        """The share of training that is done."""
        self.inputs: Any = self.make_inputs()

    def make_inputs(self) -> nn.Module:
        """A layer from a batch to `Inputs`."""
        settings = self.settings
        if not settings.rich:
            return PlainInputs(self.features, time_of_day=settings.inputs == "time-of-day")
        return RichInputs(self.make_context(), settings.channels, settings.patch)

    def make_context(self) -> Context:
        settings = self.settings
        return Context(self.features, settings.hidden, settings.dropout, surprise=settings.surprise)

    def make_head(self, channels: int) -> nn.Module:
        """A layer from (x of (sensors, batch, channels), inputs) to the forecast."""
        if self.settings.rich:
            return RichHead(self.features, channels, self.settings.hidden, self.settings.dropout)
        return PlainHead(self.features, channels, self.settings.hidden)

    @property
    def sensor_embeddings(self) -> Tensor | None:
        """The learned row for each sensor, if its inputs have one."""
        return next((it.embedding for it in self.modules() if isinstance(it, Context)), None)

    @abstractmethod
    def forecast(self, inputs: Inputs) -> Tensor:
        """The architecture. It gives scaled forecasts, (sensors, batch, horizon, targets)."""

    def forward(self, batch: Batch) -> Tensor:
        return self.forecast(self.inputs(batch)).float()

    @classmethod
    def needs(cls, settings: NeuralSettings, task: Task) -> Needs:
        return Needs.all_rhythms(task) if settings.rich else Needs(task.window)

    @classmethod
    def memory(cls, settings: Any, task: Task, links: int) -> float:
        """Roughly the bytes that a training step needs."""
        sensors, windows = settings.largest_pass(task)
        channels, block = settings.channels, BLOCKS[settings.spatial]
        in_block = 10 * channels + block.extra_values(settings, channels, links / len(task.sensors))
        each = 30 * channels + settings.depth * in_block
        return 4 * sensors * windows * settings.steps_in(task.window) * each

    @classmethod
    def check(cls, settings: NeuralSettings, task: Task, links: int) -> None:
        needed, there = cls.memory(settings, task, links), psutil.virtual_memory().total
        if needed > 0.8 * there:
            # A model that trains in passes holds as much at any batch size.
            batch = "" if settings.values_per_pass else "--batch-size, "
            raise StgnnError(
                f"This model would need about {needed / 2**30:,.0f} GB to train on "
                f"{len(task.sensors):,} sensors, and the machine has {there / 2**30:,.0f} GB. "
                f"Lower {batch}--window or --set channels, or choose a model that takes a large "
                "network a cluster at a time, as --model graph-wavenet does with its own settings."
            )

    def fit(self, trainer: Trainer) -> None:
        trainer.descend(self)

    def predict(self, batch: Batch) -> Tensor:
        if self.training:
            self.eval()
        with torch.no_grad():
            return self(batch)

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.state_dict())

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.load_state_dict(tensors)

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())
