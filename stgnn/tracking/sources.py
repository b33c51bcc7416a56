"""From MODEL, a folder or an MLflow URI, to files on this machine. A folder needs no store."""

import atexit
import hashlib
import re
import shutil
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from stgnn.errors import StgnnError, unknown
from stgnn.folders import MANIFEST, kind_of
from stgnn.tracking.store import Store, or_fail, unless

ARTIFACT = "model"
"""Where a run keeps its model."""
NAME = r"\w(?:[\w .-]*\w)?"
ABSENT = "RESOURCE_DOES_NOT_EXIST"
_VERSION_URI = re.compile(rf"models:/({NAME})(?:@([\w-]+)|/(\d+|latest))/?")
_RUN_URI = re.compile(r"runs:/(\w+)(?:/(.*))?")


@dataclass(frozen=True)
class ModelSource:
    """Where a model came from."""

    folder: Path
    """For a URI, a copy that lasts as long as this process."""
    uri: str | None = None
    """It names the version, so it means the same model after an alias has moved."""
    name: str | None = None
    version: int | None = None
    run_id: str | None = None


def is_uri(model: str | PathLike[str]) -> bool:
    return str(model).startswith(("models:", "runs:"))


def locate(model: str | PathLike[str]) -> ModelSource:
    """Find a folder, `models:/NAME@ALIAS`, `models:/NAME/VERSION` or `runs:/ID/model`."""
    if not is_uri(model):
        return ModelSource(Path(model))
    with or_fail(f"{model} could not be fetched from MLflow"):
        if match := _VERSION_URI.fullmatch(str(model)):
            store = Store()
            return fetch(store, find_version(store, match[1], match[2] or match[3]))
        if match := _RUN_URI.fullmatch(str(model)):
            store, uri = Store(), f"runs:/{match[1]}/{match[2] or ARTIFACT}"
            with unless(ABSENT):
                store.client.get_run(match[1])
                return ModelSource(_download(store, uri, uri), uri, run_id=match[1])
            raise StgnnError(f'The MLflow store has no run "{match[1]}".')
    raise StgnnError(
        f'"{model}" is not a model URI. Write models:/NAME@champion, models:/NAME/VERSION '
        "or runs:/RUN/model."
    )


def model_fingerprint(folder: Path) -> str:
    """A hash of a whole model, since its manifest names each file by a checksum."""
    return hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()[:16]


def checked_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise StgnnError(
            f'"{name}" cannot name a registered model. Use letters and digits, with spaces, '
            '".", "-" or "_" between them.'
        )
    return name


def version_uri(name: str, version: int | str) -> str:
    return f"models:/{name}/{version}"


def find_model(store: Store, name: str) -> Any:
    """MLflow's record of a registered model."""
    with unless(ABSENT):
        return store.client.get_registered_model(checked_name(name))
    if names := [model.name for model in store.client.search_registered_models()]:
        raise unknown("registered model", name, names)
    raise StgnnError(f'No model is registered yet. Train one with --register "{name}".')


def find_version(store: Store, name: str, which: int | str) -> Any:
    """MLflow's record of a version, by its number, an alias, or "latest"."""
    model = find_model(store, name)
    newest = max((int(it.version) for it in model.latest_versions or []), default=0)
    number = str((model.aliases | {"latest": newest}).get(str(which), which))
    if not number.isdecimal():
        raise unknown(f"alias of {name} called", number, [*model.aliases, "latest"])
    if 0 < int(number) <= newest:
        with unless(ABSENT):
            return store.client.get_model_version(name, number)
    raise StgnnError(f"{name} has no version {which}. `stgnn models` lists those that it has.")


def fetch(store: Store, version: Any) -> ModelSource:
    name, number = version.name, int(version.version)
    uri = version_uri(name, number)
    files = store.client.get_model_version_download_uri(name, version.version)
    return ModelSource(_download(store, files, uri), uri, name, number, version.run_id or None)


def _download(store: Store, files: str, uri: str) -> Path:
    from mlflow.artifacts import download_artifacts

    scratch = mkdtemp(prefix="stgnn-model-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = Path(download_artifacts(files, dst_path=scratch, tracking_uri=store.uri))
    if kind_of(folder) != "model":
        raise StgnnError(f"{uri} holds no model that stgnn trained.")
    return folder
