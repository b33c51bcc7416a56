"""Find the job of each column in one table of readings."""

from stgnn.errors import StgnnError, some
from stgnn.ingest import paths, words
from stgnn.ingest.layout import Layout
from stgnn.ingest.numbers import as_number
from stgnn.ingest.source import Source
from stgnn.ingest.table import Table
from stgnn.ingest.times import find_time_columns

WIDE = "columns"
MARKS = frozenset(["true", "false", "1", "0", "1.0", "0.0", ""])


class ColumnFinder:
    """Takes the columns that have a job out of `free`, until only readings are left."""

    def __init__(self, table: Table, source: Source) -> None:
        self.table, self.source, self.settings = table, source, source.settings
        self.labels, self.kinds = table.columns, list(table.kinds)
        self.free = list(range(len(self.labels)))
        self.sensor_field: str | None = None
        self.layout = layout = Layout(table)
        self._follow_ignore_and_missing()
        self._find_time()
        found = ((words.find(name, self.labels), name) for name in self.settings.named)
        self.named = {at: name for at, name in found if at is not None and at in self.free}
        self._take(*self.named)
        self._take_marks()
        layout.variable = self._variable_column()
        self._take(layout.variable)
        layout.sensor = self._sensor_column()
        self._take(layout.sensor, *filter(self._is_no_reading, self.free))
        layout.text = [at for at in self.free if self.kinds[at] == "text"]
        self._take(*(at for at in self.free if self.kinds[at] not in ("number", "blank")))
        if layout.time is None and layout.counter is None and layout.sensor is not None:
            raise self._no_time()

    def holds_one_sensor(self) -> bool:
        settings, table = self.settings, self.table
        if self.layout.sensor is not None or settings.sensor_from == WIDE or not table.has_header:
            return False
        if not set(settings.target).isdisjoint(self.named.values()):
            return True
        if self.named and (settings.target or not self.free):
            return False
        located = any(map(words.coordinate, table.fields))
        if settings.sensor_from or self.sensor_field:
            return True
        if paths.id_field(table) and (located or len(self.free) == 1):
            return True
        kinds = words.VALUE if settings.target else words.QUANTITY
        quantities = sum(words.is_one_of(kinds, self.labels[at]) for at in self.free)
        return self.layout.variable is None and 3 * quantities >= max(len(self.free), 1)

    def finish(self) -> Layout:
        layout = self.layout
        if per_sensor := layout.sensor is not None or layout.sensor_id is not None:
            self._take_coordinates()
        if layout.variable is not None:
            layout.variables = {self._value_column(): ""}
        if per_sensor:
            layout.variables |= self.named | ({} if layout.variables else self._unnamed_target())
        else:
            layout.shared = self.named
            if self.free and layout.variable is None:
                layout.sensors = {at: self.labels[at] for at in self.free}
                layout.wide_variable = self._wide_variable()
        if not layout.readings:
            raise StgnnError(
                f"{self.table.name} has no column of {some(self.settings.named) or 'numbers'}. "
                f"It has {some(self.labels, 20)}. Name the column of readings with --target. "
                "If numbers have a unit or a word beside them, remove it."
            )
        return layout

    def _take(self, *columns: int | None) -> None:
        taken = set(columns)
        self.free = [at for at in self.free if at not in taken]

    def _given(self, name: str | None, option: str) -> int | None:
        if name is None or (self.source.remembered and words.find(name, self.labels) is None):
            return None
        return self.table.column(name, option)

    def _follow_ignore_and_missing(self) -> None:
        self._take(*(at for at in self.free if self.settings.ignores(self.table.label(at))))
        no_value = self.settings.no_value
        for at, cells in enumerate(self.table.sample):
            if self.kinds[at] == "text" and no_value.issuperset(map(str.lower, cells)):
                self.kinds[at] = "blank"

    def _find_time(self) -> None:
        table, layout = self.table, self.layout
        given = [self._given(name, "--time") for name in self.settings.time]
        named = [] if None in given else [at for at in given if at is not None]
        counting = [at for at in named or self.free if self._counts_steps(at)]
        if self.settings.start and counting:
            by_name = words.first_named(f"{words.TIME} {words.COUNTER}", self.labels, counting)
            layout.counter = counting[0] if named else by_name
        if layout.counter is None:
            layout.time = find_time_columns(table, named or self.free, named=bool(named))
        if layout.time is None and not self.settings.start:
            raise self._no_time()
        self._take(layout.counter, *(layout.time.all if layout.time else []))

    def _counts_steps(self, at: int) -> bool:
        cells = self.table.sample[at]
        return all(map(str.isdecimal, cells)) and min(map(int, cells)) <= 1

    def _no_time(self) -> StgnnError:
        header = f"Its columns are {some(self.labels, 8)}"
        return StgnnError(
            f"{self.table.name} has no time column. "
            f"{header if self.table.has_header else 'It has no header'}. Name the column with "
            "--time, or, if each row is one step of all sensors, give the first time and the "
            'step: --start "2024-01-01 00:00" --step 5min.'
        )

    def _variable_column(self) -> int | None:
        if self.settings.variable:
            return self._given(self.settings.variable, "--variable")
        text = [at for at in self.free if self.kinds[at] == "text"]
        return words.first_named(words.VARIABLE, self.labels, text)

    def _sensor_column(self) -> int | None:
        name, rule = self.settings.sensor, self.settings.sensor_from
        if name and words.find(name, self.labels) is None:
            if words.find(name, list(self.table.fields)) is not None:
                self.sensor_field = name
                return None
            if self.named and set(self.settings.target).isdisjoint(self.named.values()):
                name = None
        if (given := self._given(name, "--sensor")) is not None:
            return given
        if rule and not self.source.remembered:
            return None
        found = words.first_named(words.SENSOR, self.labels, filter(self._may_be_ids, self.free))
        if rule in (None, WIDE):
            return self._text_that_tells_rows_apart() if found is None else found
        # The first files had their ids in their paths, perhaps beside a column with a name.
        if found is None or self.table.path is None or self.labels[found] == "sensor_id":
            return found
        return found if len(set(self.table.sample[found])) > 1 else None

    def _may_be_ids(self, at: int) -> bool:
        """In a wide table, "Station (north)" is a sensor, and "id" may number the rows."""
        label, cells = self.labels[at], self.table.sample[at]
        if self.kinds[at] == "number" and not words.key(label).endswith("id"):
            whole = all((as_number(cell) or 0.0).is_integer() for cell in cells)
            return whole and words.key(label) == words.bare(label)
        return not self._numbers_the_rows(at)

    def _text_that_tells_rows_apart(self) -> int | None:
        sample = self.table.sample
        columns = [at for at in self.free if not self._is_no_reading(at)]
        text = [at for at in columns if self.kinds[at] == "text"]
        varied = [at for at in text if len(set(sample[at]) - {""}) > 1]
        one_reading = len(columns) - len(text) + len(self.named) == 1
        # A file that is sorted by sensor begins with one id, many times over.
        if one_reading and (varied or len(sample[0]) >= 100):
            choices = [at for at in varied or text if all(sample[at])]
        else:
            choices = varied if varied and self._times_repeat() else []
        if len(choices) > 1:
            raise StgnnError(
                f"{self.table.name}: the sensor's id may be in "
                f"{some(map(self.table.label, choices))}. Name the column with --sensor."
            )
        return choices[0] if choices else None

    def _times_repeat(self) -> bool:
        columns = self.layout.time_columns
        stamps = list(zip(*(self.table.sample[at] for at in columns), strict=True))
        return len(set(stamps)) < 0.75 * len(stamps)

    def _numbers_the_rows(self, at: int) -> bool:
        if not words.is_one_of("id row objectid", self.labels[at]):
            return False
        # The sample is too short to show that ids of many sensors come round again.
        codes, cells = next(self.table.batches()).text(at)
        counts = all(map(str.isdigit, cells)) and len(cells) == len(codes) > 2
        others = (label for label in self.labels if label != self.labels[at])
        has_ids = any(words.is_one_of(words.SENSOR, label) for label in others)
        return counts and (has_ids or not self._times_repeat())

    def _is_no_reading(self, at: int) -> bool:
        if not self.table.has_header:
            return self.kinds[at] == "blank" and at == len(self.labels) - 1
        label = self.labels[at]
        return (
            not label
            or bool(words.NO_READING.fullmatch(words.key(label)))
            or self._numbers_the_rows(at)
        )

    def _take_marks(self) -> None:
        """The columns in which `impute` says which values are estimates."""
        marked = {words.key(it + words.IMPUTED): at for at, it in enumerate(self.labels) if it}
        for at in [*self.free, *self.named]:
            if (column := marked.get(words.key(label := self.labels[at]))) is None:
                continue
            name = self.labels[column]
            if MARKS.issuperset(cell.strip().lower() for cell in self.table.sample[at]):
                self.layout.marks[column] = at
            elif self.kinds[at] == "text":  # A spreadsheet writes true in its own language.
                raise StgnnError(
                    f'{self.table.name}: "{label}" should say which values of "{name}" are '
                    "estimates, and has other words than true and false. Write those, or 1 and 0. "
                    f'To take all the values for readings, add --ignore "{label}".'
                )
        self._take(*self.layout.marks.values())

    def _take_coordinates(self) -> None:
        found = {at: name for at in self.free if (name := words.coordinate(self.labels[at]))}
        paired = {"x", "y"} <= set(found.values())
        self.layout.coordinates = {
            at: name for at, name in found.items() if paired or len(name) > 1
        }
        self._take(*self.layout.coordinates)

    def _value_column(self) -> int:
        if (given := self._given(self.settings.value, "--value")) is not None:
            return given
        if (plain := words.first_named(words.VALUE, self.labels, self.free)) is not None:
            return plain
        choices = [at for at in self.free if self.kinds[at] == "number"] or self.free
        if len(choices) == 1:
            return choices[0]
        where = f"may be in {some(map(self.table.label, choices), 20)}"
        mend = "--value."
        if self.layout.variable is None:
            mend = "--target, and any inputs with --past or --known."
        if self.layout.sensor is None or self.kinds[self.layout.sensor] == "number":
            mend += " If each column is a sensor, add --sensor-from columns."
        raise StgnnError(
            f"{self.table.name}: the reading {where if choices else 'is in no column of numbers'}. "
            f"Name its column with {mend}"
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
        if self.settings.value or plain is not None or (targets == ("value",) and not self.named):
            return {self._value_column(): targets[0]}
        return {}

    def _wide_variable(self) -> str:
        """The variable that the file or sheet is named after, or else the one target."""
        targets = self.settings.target
        others = [name for name in self.settings.named if name not in self.named.values()]
        if name := paths.variable_in_title(self.table, others):
            return name
        if len(targets) > 1:
            raise StgnnError(
                f"{self.table.name} has a column for each sensor, so it holds one of "
                f"{some(targets)}. Put the variable's name in the file's name."
            )
        return targets[0] if targets else "value"
