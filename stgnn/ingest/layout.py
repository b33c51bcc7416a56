"""What each column of a table of readings is."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from stgnn.errors import StgnnError, some
from stgnn.ingest import paths, words
from stgnn.ingest.settings import ReadSettings
from stgnn.ingest.source import Source
from stgnn.ingest.table import Table
from stgnn.ingest.times import TimeColumns, find_time_columns

WIDE = "columns"


@dataclass(eq=False)
class Layout:
    """Columns are given by position. Each column of readings is in one of the three mappings."""

    table: Table
    time: TimeColumns | None
    sensor: int | None = None
    sensor_id: str | None = None
    """The sensor of the whole table."""
    variable: int | None = None
    """The column that names each row's variable, whose value is in the one of `variables`."""
    variables: dict[int, str] = field(default_factory=dict)
    shared: dict[int, str] = field(default_factory=dict)
    """Variables of the whole network."""
    sensors: dict[int, str] = field(default_factory=dict)
    """The columns of a wide table, all of which hold `wide_variable`."""
    wide_variable: str = "value"
    coordinates: dict[int, str] = field(default_factory=dict)
    text: list[int] = field(default_factory=list)
    """Columns left out because they begin with text."""

    @property
    def readings(self) -> list[int]:
        return [*self.variables, *self.shared, *self.sensors]

    @property
    def left_out(self) -> list[str]:
        used = {*self.readings, *self.coordinates, self.sensor, self.variable}
        used.update(self.time.all if self.time else [])
        table = self.table
        unused = (at for at in range(len(table.columns)) if at not in used)
        return [table.label(at) for at in unused if table.columns[at] or table.kinds[at] != "blank"]

    def describe(self) -> str:
        label = self.table.label
        parts = [self.table.format]
        parts.append(f"time in {some(map(label, self.time.all))}" if self.time else "no times")
        if self.sensor is not None:
            parts.append(f'sensor in "{label(self.sensor)}"')
        if self.sensor_id is not None:
            parts.append("one sensor each")
        if self.sensors:
            parts.append(f'a column for each sensor, of "{self.wide_variable}"')
        if self.variable is not None:
            parts.append(f'variable in "{label(self.variable)}"')
        if self.variables:
            parts.append(f"readings in {some(map(label, self.variables))}")
        if self.shared:
            parts.append(f"{some(map(label, self.shared))} for the whole network")
        return "; ".join(parts)


def find_layouts(tables: Sequence[Table], source: Source) -> tuple[list[Layout], str | None]:
    """Also gives the value of --sensor-from that was followed."""
    finders = [_Finder(table, source) for table in tables]
    singles = [finder for finder in finders if finder.holds_one_sensor()]
    rule = source.settings.sensor_from
    if singles and rule is None:
        rule = singles[0].sensor_field or paths.choose_rule([finder.table for finder in singles])
    for finder in singles:
        finder.layout.sensor_id = paths.sensor_id(finder.table, str(rule))
    ids = {finder.layout.sensor_id for finder in singles}
    # A file of inputs alone is the whole network's, unless it bears the name of a sensor.
    for finder in finders:
        if rule not in (None, WIDE) and finder not in singles and finder.layout.sensor is None:
            with suppress(StgnnError):
                id = paths.sensor_id(finder.table, str(rule))
                own = source.remembered and not set(finder.named.values()) & set(source.shared)
                finder.layout.sensor_id = id if own or id in ids else None
    layouts = [finder.finish() for finder in finders]
    _drop_unnamed_weather(layouts)
    return layouts, rule or (WIDE if any(layout.sensors for layout in layouts) else None)


def given_name(label: str, names: Sequence[str]) -> str | None:
    """The user's name for the variable that a file calls `label`."""
    return next((name for name in names if words.find(name, [label]) is not None), None)


class _Finder:
    """Takes the columns that have a job out of `free`, until only readings are left."""

    def __init__(self, table: Table, source: Source) -> None:
        self.table, self.source, self.settings = table, source, source.settings
        self.labels = table.columns
        self.free = list(range(len(self.labels)))
        self.sensor_field: str | None = None
        no_value = words.NO_VALUE.union(word.lower() for word in self.settings.missing)
        for at in self.free if self.settings.missing else []:
            if table.kinds[at] == "text" and no_value.issuperset(map(str.lower, table.sample[at])):
                table.kinds[at] = "blank"
        for name in self.settings.ignore:
            pattern = re.escape(name).replace(r"\*", ".*")
            self._take(*(at for at in self.free if re.fullmatch(pattern, table.label(at), re.I)))
        self.layout = Layout(table, self._time())
        self._take(*(self.layout.time.all if self.layout.time else []))
        found = ((words.find(name, self.labels), name) for name in self.settings.named)
        self.named = {at: name for at, name in found if at in self.free}
        self._take(*self.named)
        self.layout.variable = self._variable_column()
        self._take(self.layout.variable)
        self.layout.sensor = self._sensor_column()
        self._take(self.layout.sensor)
        self._take(*(at for at in self.free if self._is_no_reading(at)))
        self.layout.text = [at for at in self.free if table.kinds[at] not in ("number", "blank")]
        self._take(*self.layout.text)

    def holds_one_sensor(self) -> bool:
        rule, layout = self.settings.sensor_from, self.layout
        if layout.sensor is not None or rule == WIDE or not self.table.has_header:
            return False
        has_target = any(name in self.settings.target for name in self.named.values())
        field = paths.id_field(self.table)
        located = any(map(words.coordinate, self.table.fields))
        if self.named and not has_target and (self.settings.target or not self.free):
            return False
        if rule or self.sensor_field or has_target or (field and (located or len(self.free) == 1)):
            return True
        if self.named or layout.variable is not None:
            return False
        quantities = sum(words.is_one_of(words.QUANTITY, self.labels[at]) for at in self.free)
        return 3 * quantities >= max(len(self.free), 1)

    def finish(self) -> Layout:
        layout = self.layout
        per_sensor = layout.sensor is not None or layout.sensor_id is not None
        if per_sensor:
            self._take_coordinates()
        if layout.variable is not None:
            layout.variables = {self._value_column(): ""}
        if per_sensor:
            layout.variables |= self.named | ({} if layout.variables else self._unnamed_target())
        else:
            layout.shared = self.named
            if self.free and layout.variable is None:
                layout.sensors = {at: self.labels[at] for at in self.free}
                layout.wide_variable = wide_variable(self.table, self.settings, self.named)
        if not layout.readings:
            wanted = some(self.settings.named) if self.settings.named else "numbers"
            raise StgnnError(
                f"{self.table.name} has no column of {wanted}. It has {some(self.labels, 20)}. "
                "Name the column of readings with --target. If numbers have a unit or a word "
                "beside them, remove it."
            )
        return layout

    def _take(self, *columns: int | None) -> None:
        taken = set(columns)
        self.free = [at for at in self.free if at not in taken]

    def _given(self, name: str | None, option: str) -> int | None:
        if name is None or (self.source.remembered and words.find(name, self.labels) is None):
            return None
        return self.table.column(name, option)

    def _time(self) -> TimeColumns | None:
        named = [self._given(name, "--time") for name in self.settings.time]
        columns = find_time_columns(
            self.table, [] if None in named else [at for at in named if at is not None]
        )
        if self.settings.start and not named and (columns is None or self._counts_rows(columns)):
            self._take(*(columns.all if columns else []))
            return None
        if columns is None:
            header = (
                f"Its columns are {some(self.labels, 8)}"
                if self.table.has_header
                else "It has no header"
            )
            raise StgnnError(
                f"{self.table.name} has no time column. {header}. Name the column with --time, or, "
                "if each row is one step, give the first time and the step: "
                '--start "2024-01-01 00:00" --step 5min.'
            )
        return columns

    def _counts_rows(self, columns: TimeColumns) -> bool:
        return len(columns.all) == 1 and self.table.sample[columns.date[0]][0] in ("0", "1")

    def _variable_column(self) -> int | None:
        if self.settings.variable:
            return self._given(self.settings.variable, "--variable")
        text = [at for at in self.free if self.table.kinds[at] == "text"]
        return words.first_named(words.VARIABLE, self.labels, text)

    def _sensor_column(self) -> int | None:
        table, name = self.table, self.settings.sensor
        if name and words.find(name, self.labels) is None:
            if words.find(name, list(table.fields)) is not None:
                self.sensor_field = name
                return None
            if self.named and not set(self.named.values()) & set(self.settings.target):
                name = None
        if (given := self._given(name, "--sensor")) is not None:
            return given
        if (rule := self.settings.sensor_from) and not (rule == WIDE and self.source.remembered):
            return words.find("sensor_id", self.labels) if self.source.remembered else None
        filled = [at for at in self.free if not self._numbers_the_rows(at)]
        if (found := words.first_named(words.SENSOR, self.labels, filled)) is not None:
            return found
        return self._text_that_tells_rows_apart()

    def _text_that_tells_rows_apart(self) -> int | None:
        table = self.table
        kinds = {at: table.kinds[at] for at in self.free if not self._is_no_reading(at)}
        text = [at for at, kind in kinds.items() if kind == "text"]
        varied = [at for at in text if len(set(table.sample[at]) - {""}) > 1]
        # A file sorted by sensor begins with one id, many times over.
        if len(kinds) - len(text) + len(self.named) == 1 and (varied or len(table.sample[0]) > 99):
            choices = [at for at in varied or text if all(table.sample[at])]
        else:
            choices = varied if self._times_repeat() else []
        if len(choices) > 1:
            raise StgnnError(
                f"{table.name}: the sensor's id may be in {some(map(table.label, choices))}. "
                "Name the column with --sensor."
            )
        return choices[0] if choices else None

    def _times_repeat(self) -> bool:
        columns = self.layout.time.all if self.layout.time else []
        stamps = list(zip(*(self.table.sample[at] for at in columns), strict=True))
        return len(set(stamps)) < 0.75 * len(stamps)

    def _numbers_the_rows(self, at: int) -> bool:
        cells = self.table.sample[at]
        if not words.is_one_of("id index row objectid", self.labels[at]):
            return False
        counts = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells) > 2
        has_station = any(words.is_one_of("station site sensor", label) for label in self.labels)
        return counts and (has_station or not self._times_repeat())

    def _is_no_reading(self, at: int) -> bool:
        label = words.bare(self.labels[at])
        if not self.table.has_header:
            return self.table.kinds[at] == "blank" and at == len(self.labels) - 1
        return (
            not self.labels[at]
            or bool(re.fullmatch(r"unnamed_\d+|index", label))
            or label.rpartition("_")[2] in words.STATUS.split()
            or words.is_one_of(f"{words.CALENDAR} timestamp epoch", label)
            or self._numbers_the_rows(at)
        )

    def _take_coordinates(self) -> None:
        found = {at: name for at in self.free if (name := words.coordinate(self.labels[at]))}
        paired = {"x", "y"} <= set(found.values())
        self.layout.coordinates = {
            at: name for at, name in found.items() if paired or len(name) > 1
        }
        self._take(*self.layout.coordinates)

    def _value_column(self) -> int:
        for found in (
            self._given(self.settings.value, "--value"),
            words.first_named(words.VALUE, self.labels, self.free),
        ):
            if found is not None:
                return found
        filled = [at for at in self.free if self.table.kinds[at] == "number"] or self.free
        if len(filled) == 1:
            return filled[0]
        option = "--target" if self.layout.variable is None else "--value"
        choices = (
            f"may be in {some(map(self.table.label, filled), 20)}"
            if filled
            else "is in no column of numbers"
        )
        raise StgnnError(
            f"{self.table.name}: the reading {choices}. Name its column with {option}"
            + (", and any inputs with --past or --known." if option == "--target" else ".")
            + (
                " If each column is a sensor, add --sensor-from columns."
                if self.layout.sensor_id
                else ""
            )
        )

    def _unnamed_target(self) -> dict[int, str]:
        """The one column of readings, where the user named none of this table's as a target."""
        targets = self.settings.target
        if not targets:
            if self.named and not self.free:
                return {}
            label = self.labels[at := self._value_column()]
            return {at: "value" if words.key(label) in ("value", "") else label}
        if len(targets) > 1 or targets[0] in self.named.values() or not self.free:
            return {}
        # "value" is no name: either side may use it for what the other calls by its name.
        plain = words.first_named(words.VALUE, self.labels, self.free)
        if self.settings.value or plain is not None or (targets[0] == "value" and not self.named):
            return {self._value_column(): targets[0]}
        return {}


def wide_variable(table: Table, settings: ReadSettings, taken: dict[int, str]) -> str:
    """The variable that the file or sheet is named after, or else the one target."""
    titles = [table.fields.get("sheet", ""), paths.stem(table.path) if table.path else ""]
    for name in sorted(settings.named, key=len, reverse=True):
        if name not in taken.values() and any(
            f"_{words.key(name)}_" in f"_{words.key(title)}_" for title in titles
        ):
            return name
    if len(settings.target) > 1:
        raise StgnnError(
            f"{table.name} has a column for each sensor, so it holds one of {some(settings.target)}. "
            "Put the variable's name in the file's name."
        )
    return settings.target[0] if settings.target else "value"


def _drop_unnamed_weather(layouts: list[Layout]) -> None:
    """Beside the readings, a file of network-wide inputs has other such inputs, and no sensors."""
    others = [layout for layout in layouts if not layout.shared]
    ids = {id.casefold() for layout in others for id in layout.sensors.values()}
    for layout in layouts:
        if others and layout.shared and ids.isdisjoint(map(str.casefold, layout.sensors.values())):
            layout.sensors = {}
