"""The sensor table and the edges that come with the readings."""

from collections.abc import Sequence

import pandas as pd

from stgnn.ingest.edges import EdgeFile
from stgnn.ingest.formats import Input
from stgnn.ingest.readings import Readings
from stgnn.ingest.sensors import SensorFile, combined, stated_attributes
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source

SPARE_SENSORS = "spare_sensors"


class Companions:
    """Opened before the readings, which may need them for their ids and take far longer."""

    def __init__(
        self, sensors: Input | None, edges: Input | None, source: Source, notes: list[str]
    ) -> None:
        self.source, self.notes = source, notes
        self.sensors = None if sensors is None else SensorFile(sensors, source.settings, notes)
        self.edges = None if edges is None else EdgeFile(edges, source.settings, notes)

    @property
    def settings(self) -> ReadSettings:
        return self.source.settings

    def label_columns(self, count: int) -> list[str]:
        """Ids for readings that have none: those of the sensor table or the edges, or numbers."""
        first = self.settings.first_id
        listed = self.sensors.ids_in_order() if self.sensors and first is None else []
        if len(listed) == count:
            numbered = ([str(start + n) for n in range(count)] for start in (0, 1))
            ids = next((ids for ids in numbered if set(ids) == set(listed)), listed)
        else:
            linked = self.edges.ids_in_order(count) if self.edges and first is None else None
            ids = linked or [str((first or 0) + number) for number in range(count)]
        self.notes.append(f'The columns have no labels: called them "{ids[0]}" to "{ids[-1]}".')
        return ids

    def sensor_tables(
        self, readings: Readings, ids: pd.Index, stored: Sequence[pd.DataFrame] = ()
    ) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
        """The table for `ids`, and the rows to hold for sensors that may get readings later."""
        given = [self.sensors.attributes(ids, self.settings)] if self.sensors else []
        stated = stated_attributes(readings.places, self.notes)
        table = combined([*given, *stored, stated], self.settings.named)
        spare = table[~table.index.isin(ids)].reset_index(names="sensor_id")
        return table.reindex(ids), {SPARE_SENSORS: spare} if len(spare) else {}

    def edge_list(self, readings: Readings, ids: pd.Index) -> pd.DataFrame | None:
        if self.edges is None:
            return None
        orders = [*readings.column_orders, *([self.sensors.ids_in_order()] if self.sensors else [])]
        return self.edges.edge_list(ids, orders, self.settings)
