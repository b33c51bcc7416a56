"""Registered versions, and the rule by which one becomes the champion."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from stgnn.forecasting.fitted import FittedModel
from stgnn.tracking.sources import ABSENT, ARTIFACT, ModelSource, fetch, version_uri
from stgnn.tracking.store import NoStore, Store, unless

CHAMPION = "champion"


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    champion: bool
    """Whether this version now has the alias."""
    reason: str

    def __str__(self) -> str:
        outcome = "It is the champion" if self.champion else "The champion stays"
        return f"Registered as {version_uri(self.name, self.version)}. {outcome}: {self.reason}"


def current_champion(name: str) -> ModelSource | None:
    with suppress(NoStore):
        store = Store()
        if number := _champion_number(store, name):
            return fetch(store, store.client.get_model_version(name, str(number)))
    return None


def versions_of(store: Store, name: str) -> list[Any]:
    """MLflow's records, oldest first."""
    found = store.client.search_model_versions(f"name = {name!r}")
    return sorted(found, key=lambda it: int(it.version))


def add_version(store: Store, name: str, run_id: str, model: FittedModel) -> Registration:
    """Make a run's model a version, unless it is one, and the champion if it has earned that."""
    client = store.client
    with store.lock():
        with unless("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(name)
        known = client.search_model_versions(f"name = '{name}' AND run_id = '{run_id}'")
        source = _files_of(store, run_id)
        version = known[0] if known else client.create_model_version(name, source, run_id)
        number = int(version.version)
        champion = _champion_number(store, name)
        # A second call must not undo what someone has since decided by hand.
        if "verdict" in version.tags:
            return Registration(name, number, champion == number, version.tags["verdict"])
        wins, reason = _verdict(model, name, champion)
        if wins:
            client.set_registered_model_alias(name, CHAMPION, version.version)
        for tag, value in (_summary(model) | {"verdict": reason}).items():
            client.set_model_version_tag(name, version.version, tag, value)
    return Registration(name, number, wins or champion == number, reason)


def _files_of(store: Store, run_id: str) -> str:
    """A `runs:` URI follows a store that moves, but a server's own pages cannot resolve one."""
    place = store.client.get_run(run_id).info.artifact_uri
    return f"runs:/{run_id}/{ARTIFACT}" if place.startswith("file:") else f"{place}/{ARTIFACT}"


def _champion_number(store: Store, name: str) -> int | None:
    with unless(ABSENT):
        number = store.client.get_registered_model(name).aliases.get(CHAMPION)
        return number and int(number)
    return None


def _verdict(model: FittedModel, name: str, champion: int | None) -> tuple[bool, str]:
    if champion is None:
        return True, "there was no champion."
    challenge = model.training.get("challenge", {})
    if "champion" not in challenge:
        return False, f"it was not tested against version {champion}."
    if challenge["champion"] != version_uri(name, champion):
        return False, f"it was tested against {challenge['champion']}, not version {champion}."
    return challenge["won"], challenge["reason"]


def _summary(model: FittedModel) -> dict[str, Any]:
    """Tags, so that listing the versions downloads none of them."""
    challenge = model.training.get("challenge", {})
    facts = {
        "model": model.training["model"],
        "trained_until": model.trained_until,
        "test_mae": model.held_out and model.held_out.mae,
        "challenge_mae": challenge.get("mae"),
        "champion_mae": challenge.get("champion_mae"),
    }
    return {name: value for name, value in facts.items() if value is not None}
