"""Grouping a model's forecasts and scores by community."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from stgnn.errors import unknown
from stgnn.forecasting.backtest import Sink
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.scores import Backtest, CommunityBacktest
from stgnn.network.grid import Time
from stgnn.network.network import SensorNetwork
from stgnn.structure.snapshot import Snapshot


@dataclass(frozen=True)
class Grouping:
    communities: dict[str, int] | None = None
    """Of each sensor. Unset, tables and scores are left as they are."""

    @classmethod
    def of(
        cls, by: str | None, network: SensorNetwork, model: FittedModel, at: Time | None = None
    ) -> Self:
        if by is None:
            return cls()
        if by != "community":
            raise unknown("grouping", by, ["community"])
        # A plain forecast should not wait for NetworkX to be imported.
        from stgnn.structure.communities import communities

        table = communities(Snapshot(network, model, at)).table
        return cls(table.set_index("sensor_id")["community"].to_dict())

    def mark(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.communities is None:
            return table
        return table.assign(community=table["sensor_id"].map(self.communities).astype("int64"))

    def marking(self, sink: Sink) -> Sink:
        return lambda table: sink(self.mark(table))

    def group(self, result: Backtest) -> Backtest:
        if self.communities is None:
            return result
        return CommunityBacktest(**vars(result), communities=self.communities)
