"""The sensor table and the edges that come with the readings."""

from collections.abc import Sequence

import pandas as pd

from stgnn.ingest.context import Context
from stgnn.ingest.edges import EdgeFile
from stgnn.ingest.formats import Input
from stgnn.ingest.sensors import ID, SensorFile, combined, stated_attributes, without_null_island
from stgnn.network.dataset import held_tables

SPARE_SENSORS = "spare_sensors"


class Companions:
    """Opened before the readings, which may need them for their ids and take far longer."""

    def __init__(self, sensors: Input | None, edges: Input | None, context: Context) -> None:
        self.given, self.context = (sensors, edges), context
        settings, notes = context.settings, context.notes
        self.sensors = None if sensors is None else SensorFile(sensors, settings, notes)
        self.edges = None if edges is None else EdgeFile(edges, settings, notes)

    @property
    def known_ids(self) -> list[str]:
        stored = self.context.stored
        if stored:
            return list(stored.sensors.index)
        return self.sensors.ids_in_order() if self.sensors else list(self.context.expected_ids)

    def label_columns(self, count: int) -> list[str]:
        """Ids for readings that have none: those of the sensor table or the edges, or numbers."""
        first = self.context.settings.first_id
        listed = self.sensors.ids_in_order() if self.sensors and first is None else []
        if len(listed) == count:
            numbered = ([str(start + n) for n in range(count)] for start in (0, 1))
            ids = next((ids for ids in numbered if set(ids) == set(listed)), listed)
        else:
            linked = self.edges.ids_in_order(count) if self.edges and first is None else None
            ids = linked or [str((first or 0) + number) for number in range(count)]
        self.context.notes.append(
            f'The columns have no labels: called them "{ids[0]}" to "{ids[-1]}".'
        )
        return ids

    def sensor_tables(
        self, ids: pd.Index, places: Sequence[pd.DataFrame]
    ) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
        """The table for `ids`, and the rows to hold for sensors that may get readings later."""
        context, stored = self.context, self.context.stored
        tables = [self.sensors.attributes(ids, context.settings)] if self.sensors else []
        if stored:
            spare = held_tables(stored).get(SPARE_SENSORS, pd.DataFrame({ID: []}))
            tables += [stored.sensors, spare.set_index(ID)]
        tables.append(stated_attributes(places, context.notes))
        table = without_null_island(combined(tables, context.settings.named), context.notes)
        spare = table[ids.get_indexer(table.index) < 0].reset_index(names=ID)
        return table.reindex(ids), {SPARE_SENSORS: spare} if len(spare) else {}

    def edge_list(self, ids: pd.Index, column_orders: list[list[str]]) -> pd.DataFrame | None:
        if self.edges is None:
            return None
        listed = [self.sensors.ids_in_order()] if self.sensors else []
        return self.edges.edge_list(ids, column_orders + listed, self.context.settings)
