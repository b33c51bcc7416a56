"""The layouts of several tables, where one table alone does not settle its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from stgnn.errors import StgnnError, some
from stgnn.ingest import paths, words
from stgnn.ingest.columns import WIDE, ColumnFinder
from stgnn.ingest.context import Context
from stgnn.ingest.layout import Layout
from stgnn.ingest.source import Source
from stgnn.ingest.table import Table


def find_layouts(tables: Sequence[Table], context: Context) -> tuple[list[Layout], str | None]:
    """Also gives the value of --sensor-from that was followed."""
    finders, layouts = [], []
    for table in tables:
        with _perhaps_a_sensor_table(table, tables):
            finders.append(ColumnFinder(table, context.source))
    rule = _name_single_sensors(finders, context.source)
    for finder in finders:
        with _perhaps_a_sensor_table(finder.table, tables):
            layouts.append(finder.finish())
    for layout in layouts:
        if layout.shared and layout.sensors and _has_only_inputs(layout, layouts, context):
            layout.sensors = {}
    return layouts, rule or (WIDE if any(layout.sensors for layout in layouts) else None)


@contextmanager
def _perhaps_a_sensor_table(table: Table, tables: Sequence[Table]) -> Iterator[None]:
    """A folder of readings often holds the sensor table too, which then fails as readings."""
    try:
        yield
    except StgnnError as error:
        if len(tables) == 1 or not any(map(words.coordinate, table.columns)):
            raise
        raise StgnnError(
            f"{error}\nIf it is the table of sensors, add --sensors {table.name}"
        ) from None


def _has_only_inputs(layout: Layout, layouts: list[Layout], context: Context) -> bool:
    """Whether the columns beside a network-wide input are further weather, and no sensors."""
    others = [one for one in layouts if one is not layout and (one.sensors or one.variables)]
    others = [one for one in others if one.sensors != layout.sensors or not one.shared]
    ids = [id for one in others for id in one.sensors.values()]
    stored, labels = context.stored, list(layout.sensors.values())
    known = map(str.casefold, [*ids, *(stored.sensors.index if stored else [])])
    if not (others or stored) or not set(map(str.casefold, labels)).isdisjoint(known):
        return False
    said_wide, remembered = context.settings.sensor_from == WIDE, context.source.remembered
    if said_wide and not remembered:
        return False
    weather = sum(words.mentions(f"{words.QUANTITY} {words.WEATHER}", label) for label in labels)
    if 2 * weather >= len(labels) or not (ids or said_wide):
        return True
    if remembered:
        return False
    raise StgnnError(
        f"{layout.table.name}: {some(labels)} may be sensors or further inputs. For sensors, add "
        "--sensor-from columns. Name inputs with --past or --known, or --ignore them."
    )


def _name_single_sensors(finders: list[ColumnFinder], source: Source) -> str | None:
    singles = [finder for finder in finders if finder.holds_one_sensor()]
    rule = source.settings.sensor_from
    if singles and rule is None:
        rule = singles[0].sensor_field or paths.choose_rule([finder.table for finder in singles])
    if rule is None or rule == WIDE:
        return rule
    for finder in singles:
        finder.layout.sensor_id = paths.sensor_id(finder.table, rule)
    ids = {finder.layout.sensor_id for finder in singles}
    # A file of inputs alone is the whole network's, unless it bears the name of a sensor.
    for finder in finders:
        if finder.layout.sensor_id is None and finder.layout.sensor is None:
            was_per_sensor = source.remembered and set(source.shared).isdisjoint(
                finder.named.values()
            )
            with suppress(StgnnError):
                id = paths.sensor_id(finder.table, rule)
                finder.layout.sensor_id = id if was_per_sensor or id in ids else None
    return rule
