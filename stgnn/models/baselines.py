"""Forecasts that learn nothing, which any model must beat to be worth using."""

from torch import Tensor

from stgnn.errors import StgnnError
from stgnn.features.pipeline import Needs
from stgnn.features.seasons import Season
from stgnn.features.task import Task
from stgnn.features.windows import Batch
from stgnn.models.contract import Model, ModelSettings


class LastValue(Model):
    """The newest reading. After a whole season without one, the sensor's training mean."""

    @classmethod
    def needs(cls, settings: ModelSettings, task: Task) -> Needs:
        return Needs(carry=round(_season(task).period) if task.seasons else task.window)

    def predict(self, batch: Batch) -> Tensor:
        return batch.values[:, :, -1:].expand(-1, -1, batch.task.horizon, -1)


class SeasonalNaive(Model):
    """The reading a week earlier, or a day or a year where the history or the step has no weeks.

    Where that reading is missing, the season's profile stands in.
    """

    channel = 0

    @classmethod
    def check(cls, settings: ModelSettings, task: Task, links: int) -> None:
        if not task.seasons:
            raise StgnnError("A seasonal model needs two seasons of history. Use last-value.")

    @classmethod
    def needs(cls, settings: ModelSettings, task: Task) -> Needs:
        return Needs(carry=1, lags=((_season(task), 1),), profiles=(_season(task),))

    def predict(self, batch: Batch) -> Tensor:
        return batch.seasonal(self.features.seasonal_channels)[:, :, :, self.channel]


class SeasonalProfile(SeasonalNaive):
    """The median of the readings at the same point of earlier seasons."""

    channel = -1


def _season(task: Task) -> Season:
    return next((season for season in task.seasons if season.name == "week"), task.seasons[0])
