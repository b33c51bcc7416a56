"""The verbs for registered models: list, add, compare and promote versions."""

import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any

import pandas as pd

from stgnn.api.forecaster import Forecaster
from stgnn.api.inputs import Data, File
from stgnn.errors import StgnnError
from stgnn.forecasting import folder
from stgnn.tracking.history import find_run
from stgnn.tracking.runs import log_untracked
from stgnn.tracking.sources import checked_name, find_model, find_version, locate, version_uri
from stgnn.tracking.store import NoStore, Store, or_fail
from stgnn.tracking.versions import CHAMPION, Registration, add_version, versions_of

SCORES = ["test_mae", "challenge_mae", "champion_mae"]
COLUMNS = ["name", "version", "aliases", "model", "trained_until", *SCORES]
COLUMNS += ["verdict", "registered", "run_id"]


def versions(name: str | None = None) -> pd.DataFrame:
    """A row for each version of one registered model, or of all.

    `test_mae` is on each version's own test period. `challenge_mae` and `champion_mae` are its
    score and that of the champion of the day, on a period that neither had learned from.
    """
    rows: list[dict[str, Any]] = []
    with (
        or_fail("The versions could not be read from MLflow"),
        nullcontext() if name else suppress(NoStore),
    ):
        store = Store()
        for model in [find_model(store, name)] if name else store.client.search_registered_models():
            rows += [_row(version, model.aliases) for version in versions_of(store, model.name)]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(SCORES, float))


def register(model: File, name: str) -> Registration:
    """Make a model folder or URI a version of `name`, unless it is one.

    It becomes the champion if there is none, or if it beat the present one in training.
    """
    checked_name(name)
    source = locate(model)
    fitted = folder.load(source.folder)
    with or_fail(f"The model was not registered as {name}"):
        store = Store(create=True)
        run_id = find_run(store, source.folder) or log_untracked(store, fitted)
        return add_version(store, name, run_id, fitted)


def promote(name: str, version: int | str, alias: str = CHAMPION) -> int:
    """Give an alias to a version, named by its number, another alias or "latest", with no test."""
    if not re.fullmatch(r"(?!latest$|v?\d+$)[\w-]+", alias, re.ASCII | re.IGNORECASE):
        raise StgnnError(f'"{alias}" cannot be an alias. Use a word, such as "staging".')
    with or_fail(f"The alias {alias} of {name} was not moved"):
        store = Store()
        number = find_version(store, name, version).version
        with store.lock():
            store.client.set_registered_model_alias(name, alias, number)
    return int(number)


def compare_versions(name: str, data: Data, which: Sequence[int | str] = ()) -> pd.DataFrame:
    """Score versions, by default the champion and the latest, on readings that none has seen."""
    known = versions(name)
    which = which or ["latest", *{CHAMPION}.intersection(known["aliases"].explode())]
    with or_fail(f"The versions of {name} could not be read from MLflow"):
        store = Store()
        numbers = sorted({int(find_version(store, name, it).version) for it in which})
    models = {number: Forecaster.load(version_uri(name, number)) for number in numbers}
    tasks = {(it.fitted.task.targets, it.fitted.task.horizon) for it in models.values()}
    if len(tasks) > 1:
        raise StgnnError("These versions differ in horizon or targets, so their scores would too.")
    newest = max(models.values(), key=lambda model: model.fitted.experience.until)
    first = newest.backtest(data)
    if first.held_out:
        raise StgnnError(
            f"One version has learned from the readings up to {newest.fitted.trained_until}, and "
            "the data has too few later ones for a fair comparison. Append newer readings."
        )
    rows = []
    for number, model in models.items():
        result = first if model is newest else model.backtest(data, start=first.start)
        scores = result.to_json(breakdowns=False)
        wanted = ("from", "to", "mae", "rmse", "coverage", "scored")
        rows.append({"version": number} | {it: scores[it] for it in wanted})
    return known[["version", "aliases", "model"]].merge(pd.DataFrame(rows))


def _row(version: Any, aliases: dict[str, Any]) -> dict[str, Any]:
    held = sorted(alias for alias, number in aliases.items() if int(number) == int(version.version))
    return version.tags | {
        "name": version.name,
        "version": int(version.version),
        "aliases": held,
        "registered": pd.Timestamp(version.creation_timestamp, unit="ms", tz="UTC").isoformat(),
        "run_id": version.run_id,
    }
