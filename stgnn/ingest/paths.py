"""What a file's path and the lines above its header say: its sensor, or its variable."""

import re
from collections.abc import Sequence
from pathlib import Path

from stgnn.errors import StgnnError
from stgnn.ingest import words
from stgnn.ingest.formats.text import COMPRESSIONS
from stgnn.ingest.table import Table

_PERIOD = re.compile(r"(?<![^\W_])(19|20)\d\d([-_](0[1-9]|1[0-2]))([-_][0-3]\d)?(?![^\W_])")


def id_field(table: Table) -> str | None:
    """The label, above the header, of the station's id."""
    for word in words.STATION_FIELD.split():
        for label in table.fields:
            plain = not words.coordinate(label) and len(words.bare(label).split("_")) < 3
            if plain and word in words.bare(label).split("_"):
                return label
    return None


def choose_rule(tables: Sequence[Table]) -> str:
    """A value for --sensor-from that tells these files apart."""
    if field := id_field(tables[0]):
        return field
    paths = {table.path for table in tables if table.path}
    if len(tables) > len(paths) == 1:
        return "sheet"
    names = {_own_name(table) for table in tables}
    one_name = len(names) == 1 < len({path.parent for path in paths})
    return "folder" if one_name or "" in names else "file"


def sensor_id(table: Table, rule: str) -> str:
    if (at := words.find(rule, labels := list(table.fields))) is not None:
        return table.fields[labels[at]]
    if table.path is None:
        if rule == "file":
            return "sensor"
        raise StgnnError(f'{table.name} has no path to take an id from. Add a column "sensor_id".')
    if rule == "folder":
        return words.tidy(table.path.absolute().parent.name)
    if rule == "file":
        return _own_name(table) or _stem(table.path)
    if "{sensor}" not in rule:
        raise StgnnError(
            f'{table.name} has no "{rule}" above its header. Give --sensor-from such a label, or '
            'file, folder, sheet, columns, or a pattern like "{sensor}_*.csv".'
        )
    pattern = re.escape(rule).replace(r"\*", "[^/]*").replace(r"\{sensor\}", "([^/]+?)")
    if not (match := re.search(f"/{pattern}$", table.path.absolute().as_posix(), re.IGNORECASE)):
        raise StgnnError(f'{table.path} does not end like "{rule}". Change --sensor-from.')
    return words.tidy(match[1])


def variable_in_title(table: Table, names: Sequence[str]) -> str | None:
    titles = [table.fields.get("sheet", ""), _stem(table.path) if table.path else ""]
    title = f"_{words.key(' '.join(titles))}_"
    return max((name for name in names if f"_{words.key(name)}_" in title), key=len, default=None)


def _stem(path: Path) -> str:
    return words.tidy(Path(path.stem).stem if path.suffix.lower() in COMPRESSIONS else path.stem)


def _own_name(table: Table) -> str:
    """A file's name without the month and the variable that it may also state."""
    if table.path is None:
        return "sensor"
    name = _PERIOD.sub("", _stem(table.path)).strip("-_. ")
    *_, last = re.split(r"[-_. ]", name)
    if len(last) > 2 and any(words.key(label).startswith(last.lower()) for label in table.columns):
        name = name.removesuffix(last)
    return name.strip("-_. ")
