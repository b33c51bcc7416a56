"""What each column of a table of readings is."""

from dataclasses import dataclass, field

from stgnn.errors import some
from stgnn.ingest.table import Table
from stgnn.ingest.times import TimeColumns


@dataclass(eq=False)
class Layout:
    """Columns are given by position. Each column of readings is in one of the three mappings."""

    table: Table
    time: TimeColumns | None = None
    counter: int | None = None
    """Counts the steps from --start, in a table without times."""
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
    marks: dict[int, int] = field(default_factory=dict)
    """For a column that `impute` filled, the column that marks its estimates."""

    @property
    def readings(self) -> list[int]:
        return [*self.variables, *self.shared, *self.sensors]

    @property
    def time_columns(self) -> list[int]:
        return self.time.all if self.time else [] if self.counter is None else [self.counter]

    @property
    def left_out(self) -> list[str]:
        used = {*self.readings, *self.coordinates, self.sensor, self.variable}
        used.update(self.time_columns, self.marks.values())
        table = self.table
        unused = (at for at in range(len(table.columns)) if at not in used)
        return [table.label(at) for at in unused if table.columns[at] or table.kinds[at] != "blank"]

    def describe(self) -> str:
        label = self.table.label
        parts = [self.table.format]
        parts.append(f"time in {some(map(label, self.time_columns)) or 'no column'}")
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
