"""Reading a pipeline file, and naming the line of a mistake in it."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from stgnn.errors import StgnnError, unknown
from stgnn.jobs.pipeline_schema import SECTIONS, Pipeline

PACKAGED = Path(str(files("stgnn.pipelines")))
NOTHING = ("", "~", "null", "Null", "NULL")
Keys = tuple[str, ...]


def find(given: str | Path) -> Path:
    """A file, or the name of a pipeline that comes with stgnn."""
    packaged = {path.stem: path for path in PACKAGED.glob("*.yaml")}
    if Path(given).is_file():
        return Path(given)
    if str(given) in packaged:
        return packaged[str(given)]
    raise StgnnError(
        f"There is no pipeline file {given}. These come with stgnn: {', '.join(sorted(packaged))}."
    )


def home_of(path: Path) -> Path:
    """The folder that a pipeline's paths start from. Nothing is written in the installation."""
    return Path.cwd() if path.parent.samefile(PACKAGED) else path.parent.absolute()


class PipelineFile:
    """Every value is read as text, and only its key gives it a type.

    YAML itself would make false of the country NO, 7 of the id 007, and 480 of 08:00.
    """

    def __init__(self, path: Path) -> None:
        self._name, self._lines = path, dict[Keys, int]()
        try:
            root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = (mark := error.problem_mark) and mark.line + 1
            raise StgnnError(
                f"{path}, line {line}: this is not YAML ({error.problem}). Indent with spaces, and "
                "put single quotes around a value with *, {, a colon or a backslash."
            ) from None
        except yaml.YAMLError:
            raise StgnnError(f"{path} is not UTF-8 text. Save it as that.") from None
        if not isinstance(root, yaml.MappingNode):
            raise StgnnError(f"{path} has no stage. `stgnn run demo --print` shows an example.")
        self._values = self._plain(root, ())

    def validated(self) -> Pipeline:
        try:
            return Pipeline.model_validate(self._values)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            fault = min(error.errors(), key=lambda it: it["type"] != "extra_forbidden")
            keys = tuple(map(str, fault["loc"]))
            raise self._error(keys, _cause(keys, dict(fault))) from None

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if len(keys) > 3:
            raise self._error(keys, "This is nested more deeply than any setting.")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*keys, str(at))) for at, item in enumerate(node.value)]
        values: dict[str, Any] = {}
        for key, value in node.value:
            name = str(key.value).replace("-", "_")
            first = self._lines.get(place := (*keys, name))
            self._lines[place] = key.start_mark.line + 1
            if first:
                raise self._error(place, f'"{name}" is already given on line {first}. Keep one.')
            if not (value.value in NOTHING and not value.style):
                values[name] = self._plain(value, place)
            elif not keys and name in SECTIONS:
                values[name] = {}
            elif name not in _keys_of(keys):
                values[name] = None
        return values

    def _error(self, keys: Keys, cause: str) -> StgnnError:
        lines = (self._lines.get(keys[:count]) for count in range(len(keys), 0, -1))
        place = next((f", line {line}" for line in lines if line), "")
        return StgnnError(f"{self._name}{place}: {cause}")


def _keys_of(section: Keys) -> list[str]:
    kind = SECTIONS.get(".".join(section)) if section else Pipeline
    return [field.alias or name for name, field in kind.model_fields.items()] if kind else []


def _cause(keys: Keys, fault: dict[str, Any]) -> str:
    name, given = ".".join(key for key in keys if not key.isdecimal()), fault["input"]
    if fault["type"] == "extra_forbidden":
        *section, key = keys
        return str(unknown(" ".join([*section, "key"]), key, _keys_of(tuple(section))))
    if fault["type"] == "missing":
        return f'{keys[0]} needs the key "{keys[-1]}".'
    if fault["type"] in ("model_type", "dict_type"):
        return f'{name} takes indented lines like "key: value", not {given!r}.'
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
    if fault["type"] == "value_error":
        return f"{name}: {cause}" if name else cause
    return f"{name} cannot be {given!r}. {cause}"
