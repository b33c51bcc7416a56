"""What moved one forecast, found by hiding one input at a time. It serves any model or blend."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from stgnn.features.pipeline import Features
from stgnn.features.windows import Batch
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.hiding import Hide, forecasts_without, usual_readings
from stgnn.network.network import SensorNetwork
from stgnn.nn.link_weights import link_weights

SENSOR_WINDOWS, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 20_000, 6, 48
"""Each neighbour costs a forecast of the whole network, so a large network has fewer tried."""
LEARNED_NEIGHBOURS = 4


class Explainer:
    """Explains the forecasts that are issued at one position."""

    def __init__(self, model: FittedModel, network: SensorNetwork, position: int) -> None:
        self.model, self.position = model, position
        self.sensors = model.task.ids
        windows = model.windows(network, np.array([position]))
        self._members = list(zip(model.members, windows, strict=True))

    @cached_property
    def given_links(self) -> pd.DataFrame:
        """The model's graph at the issue time, as an edge list."""
        graphs = self._members[0][1].batch(np.array([self.position])).graphs
        links = graphs.snapshots[graphs.in_force[0, -1]].adjacency.tocoo()
        source, target = (self.sensors[ends] for ends in links.coords)
        return pd.DataFrame({"source": source, "target": target, "weight": links.data})

    @cached_property
    def learned_links(self) -> dict[str, pd.DataFrame]:
        """Each kind of weight that the model gives to links, from the first member that has it."""
        found: dict[str, pd.DataFrame] = {}
        for member, windows in self._members:
            run = partial(member.predict, windows, np.array([self.position]))
            kinds = link_weights(member.model, run)
            if (adaptive := member.model.learned_links(LEARNED_NEIGHBOURS + 1)) is not None:
                kinds = {"adaptive adjacency": adaptive} | kinds
            for kind, links in kinds.items():
                found.setdefault(
                    kind, links.where(links.source != links.target).named(self.sensors)
                )
        return found

    def effects(self, sensor: str) -> pd.DataFrame:
        """How far each input and each neighbour moves a sensor's forecast, in the user's units.

        An effect is the forecast less the forecast with that input at its usual value. There is a
        row for each `kind` ("input" or "sensor"), `name`, `variable` and `step`.
        """
        own, task = self.sensors.get_loc(sensor), self.model.task
        others = np.delete(np.arange(len(self.sensors)), own)
        neighbours = self._neighbours(own)
        totals: dict[tuple[str, str], np.ndarray] = {}
        for member, windows in self._members:
            cases = {("input", name): it for name, it in _inputs(member.model.features, own)}
            if len(others):
                cases["input", "Other sensors' readings"] = partial(usual_readings, others)
            if getattr(member.model.settings, "spatial", "none") != "none":
                cases |= {
                    ("sensor", self.sensors[it]): partial(usual_readings, it) for it in neighbours
                }
            forecasts = forecasts_without(member, windows, self.position, [None, *cases.values()])
            whole, *hidden = (forecast[:, own] for forecast in forecasts)
            for key, forecast in zip(cases, hidden, strict=True):
                totals[key] = totals.get(key, 0) + member.weight * (whole - forecast)
        return pd.DataFrame(
            [
                (*key, task.targets[variable], step + 1, effect)
                for key, effects in totals.items()
                for (step, variable), effect in np.ndenumerate(effects)
            ],
            columns=["kind", "name", "variable", "step", "effect"],
        )

    def _neighbours(self, own: int) -> np.ndarray:
        """The sensors most likely to matter: by learned links, then by nearness in the graph."""
        count, index = len(self.sensors), self.sensors.get_indexer
        given = self.given_links
        ends = index(given["source"]), index(given["target"])
        lengths = coo_array((2 - given["weight"].clip(upper=1), ends), shape=(count, count))
        distance = csgraph.dijkstra(lengths.tocsr(), directed=False, indices=own)
        for links in self.learned_links.values():
            inward = links[links["target"] == self.sensors[own]]
            distance[index(inward.nlargest(LEARNED_NEIGHBOURS, "weight")["source"])] = 0
        order = distance.argsort(kind="stable")
        cost = sum(member.model.cost for member in self.model.members)
        tried = np.clip(int(SENSOR_WINDOWS / count / cost), FEWEST_NEIGHBOURS, MOST_NEIGHBOURS)
        return order[order != own][:tried]


def _inputs(features: Features, sensor: int) -> Iterator[tuple[str, Hide]]:
    """A sensor's own inputs, each with the way to hide it. `Batch` has the order of channels."""
    task, needs, targets = features.task, features.needs, len(features.task.targets)

    def group(first: int, count: int = 1) -> slice:
        return slice(first * targets, (first + count) * targets)

    for number, name in enumerate(task.targets):
        label = "Its recent readings" if targets == 1 else f"Its recent {name}"
        yield label, partial(usual_readings, sensor, channels=slice(number, number + 1))
    for number, name in enumerate(task.past, targets):
        yield f"{name} (recent)", partial(_mean_reading, sensor, number)

    lags, seasonal = 0, features.seasonal_channels
    usual = group(seasonal - 1) if needs.profiles else None
    for season, count in needs.lags:
        hide = partial(_replace_ahead, sensor, group(lags, count), usual)
        yield f"Its reading a {season.name} earlier", hide
        lags += count
    if needs.profiles:
        profiles = group(lags, seasonal - lags)
        yield "Its usual pattern", partial(_replace_ahead, sensor, profiles, None)
    first_known = (seasonal + len(needs.profiles)) * targets
    for number, name in enumerate(task.known, first_known):
        hide = partial(_replace_ahead, sensor, slice(number, number + 1), None)
        yield f"{name} (known ahead)", hide
    if task.country:
        yield "Public holidays", partial(_replace_ahead, slice(None), slice(-1, None), None)


def _mean_reading(sensor: int, channel: int, batch: Batch, window: int) -> None:
    batch.readings[sensor, window, :, channel] = 0


def _replace_ahead(
    sensor: int | slice, channels: slice, usual: slice | None, batch: Batch, window: int
) -> None:
    """Set some channels to the `usual` ones, or else to 0, which is their mean."""
    for series in (batch.behind[sensor, window], batch.ahead[sensor, window]):
        hidden = series[..., channels]
        if usual is None:
            hidden.zero_()
        else:
            hidden.unflatten(-1, (-1, len(batch.task.targets)))[:] = series[..., None, usual]
