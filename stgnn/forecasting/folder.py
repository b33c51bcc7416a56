"""The model folder: a JSON manifest and safetensors files. Opening one runs no code from it."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from stgnn.errors import StgnnError
from stgnn.features.graph import ModelGraph
from stgnn.features.pipeline import Features
from stgnn.features.scaling import Scaler
from stgnn.features.task import Task
from stgnn.folders import FolderFormat, atomic_file, content_name
from stgnn.forecasting.fitted import Experience, FittedModel, Member
from stgnn.forecasting.intervals import Calibration
from stgnn.forecasting.request import Request
from stgnn.forecasting.scores import Backtest
from stgnn.graphs.recipe import GraphRecipe
from stgnn.models import MODELS
from stgnn.training.tensors import Tensors, group, grouped

MODEL_FORMAT = FolderFormat("model", 2)
SETTINGS_OF_FORMAT = {1: {"surprise": False}}
ENDS = ("source", "target")
TIMES = ("valid_from", "valid_to", "installed", "retired")
SIGNS_OF_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    FileNotFoundError,
)


def save(model: FittedModel, folder: Path) -> None:
    """Write the model. A model that is already there stays whole until this one is."""
    with MODEL_FORMAT.writing(folder):
        members = [
            member.describe()
            | {"file": _write(folder, f"member-{number}", _member_tensors(member))}
            for number, member in enumerate(model.members)
        ]
        shared = _write(folder, "network", _shared_tensors(model))
        manifest = {
            "training": model.training,
            "trained_until": model.trained_until,
            "members": members,
            "graph": model.graph.recipe.model_dump(mode="json"),
            "file": shared,
            "source": model.source,
            "task": model.task.model_dump(mode="json"),
            "held_out": model.held_out and _as_lists(vars(model.held_out)),
        }
        MODEL_FORMAT.commit(folder, manifest, [shared, *(member["file"] for member in members)])


def load(folder: Path) -> FittedModel:
    manifest = MODEL_FORMAT.read(folder)
    try:
        return _checked(_load(folder, manifest))
    except SIGNS_OF_DAMAGE as error:
        if MODEL_FORMAT.read(folder) != manifest:
            return load(folder)  # It was replaced meanwhile.
        cause = f"{type(error).__name__}: {str(error).splitlines()[0]}"
        raise StgnnError(
            f"The model at {folder} is damaged ({cause}). Restore it from a copy, or train again."
        ) from error


def _load(folder: Path, manifest: dict[str, Any]) -> FittedModel:
    task, shared = Task.model_validate(manifest["task"]), _read(folder, manifest["file"])
    ids = task.ids
    edges = _table(_arrays(shared, "edges"))
    edges = edges.assign(**{end: ids[edges[end]] for end in ENDS})
    sensors = _table(_arrays(shared, "sensors"), ids)
    until = pd.Timestamp(manifest["trained_until"])
    return FittedModel(
        task=task,
        members=tuple(_member(entry, task, folder) for entry in _members(manifest)),
        graph=ModelGraph(sensors, edges, GraphRecipe.model_validate(manifest["graph"])),
        calibration=Calibration(**_arrays(shared, "calibration")),
        experience=Experience(
            until.tz_convert(None) if until.tzinfo else until, **_arrays(shared, "experience")
        ),
        source=manifest["source"],
        training=manifest["training"],
        held_out=manifest["held_out"] and _backtest(manifest["held_out"]),
    )


def _checked(model: FittedModel) -> FittedModel:
    """A manifest of format 1 has no checksum to show an edit, so its parts must at least agree."""
    task, fitted = model.task, (len(model.experience.seen), *model.calibration.offset.shape[1:])
    if fitted != (len(task.sensors), task.horizon, len(task.targets)):
        raise ValueError("its sensors, horizon or targets are not those of its files")
    if not math.isclose(sum(member.weight for member in model.members), 1):
        raise ValueError("its members' weights do not add up to 1")
    Request.of(model)
    return model


def _members(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """With the settings that their format did not have yet, as they were then."""
    older = SETTINGS_OF_FORMAT.get(manifest["format_version"], {})
    members = []
    for entry in manifest["members"]:
        names = older.keys() & MODELS[entry["model"]].settings_class.model_fields.keys()
        members.append(
            entry | {"settings": {name: older[name] for name in names} | entry["settings"]}
        )
    return members


def _backtest(entry: dict[str, Any]) -> Backtest:
    def arrays(sums: dict[str, Any]) -> Any:
        return {
            key: arrays(it) if isinstance(it, dict) else np.array(it) for key, it in sums.items()
        }

    return Backtest(
        **entry | {key: arrays(it) for key, it in entry.items() if key.endswith("_sums")}
    )


def _as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_lists(it) for key, it in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _member(entry: dict[str, Any], task: Task, folder: Path) -> Member:
    kind, tensors = MODELS[entry["model"]], _read(folder, entry["file"])
    settings = kind.settings_class.model_validate(entry["settings"])
    scaler, attributes = Scaler(**_arrays(tensors, "scaler")), tensors["attributes"].numpy()
    features = Features(task, kind.needs(settings, task), scaler, attributes)
    with torch.random.fork_rng():
        model = kind(settings, features, tensors["links"])
    model.restore(group(tensors, "weights"))
    return Member(entry["model"], model, entry["weight"])


def _member_tensors(member: Member) -> Tensors:
    model = member.model
    given = {"links": model.links, "attributes": torch.tensor(model.features.attributes)}
    return given | grouped(weights=model.tensors(), scaler=vars(model.features.scaler))


def _shared_tensors(model: FittedModel) -> Tensors:
    graph, experience = model.graph, model.experience
    ends = {end: graph.sensors.index.get_indexer(graph.edges[end]) for end in ENDS}
    return grouped(
        edges=_columns(graph.edges.filter(["weight", "distance", *TIMES])) | ends,
        sensors=_columns(graph.sensors),
        calibration=vars(model.calibration),
        experience={name: it for name, it in vars(experience).items() if name != "until"},
    )


def _columns(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        name: pd.DatetimeIndex(column).as_unit("us").asi8 if name in TIMES else column.to_numpy()
        for name, column in table.items()
    }


def _table(columns: dict[str, np.ndarray], index: pd.Index | None = None) -> pd.DataFrame:
    times = {name: columns[name].view("datetime64[us]") for name in TIMES if name in columns}
    return pd.DataFrame(columns | times, index=index)


def _arrays(tensors: Tensors, name: str) -> dict[str, np.ndarray]:
    return {key: tensor.numpy() for key, tensor in group(tensors, name).items()}


def _write(folder: Path, stem: str, tensors: Tensors) -> str:
    content = safetensors.torch.save(tensors)
    name = content_name(stem, ".safetensors", content)
    with atomic_file(folder / name) as draft:
        draft.write_bytes(content)
    return name


def _read(folder: Path, name: str) -> Tensors:
    content = (folder / name).read_bytes()
    if name != content_name(name.split(".")[0], ".safetensors", content):
        raise ValueError(f"{name} has changed since it was written")
    return safetensors.torch.load(content)
