"""Reaching the MLflow store: `mlflow.db` in the working folder, unless MLflow points elsewhere."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from stgnn.errors import StgnnError

log = logging.getLogger(__name__)

DATABASE, ARTIFACTS, EXPERIMENT = "mlflow.db", "mlartifacts", "stgnn"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
"""Without this, `mlflow ui` shows the pages for language models."""
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Otherwise a logged model takes along the project files of the working folder.
    "MLFLOW_UV_AUTO_DETECT": "false",
    # MLflow's own defaults retry a dead server for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
LOCK_WAIT_SECONDS = 60


class NoStore(StgnnError):
    """Nothing has been logged here yet."""


class StoreFailure(StgnnError):
    """The store is down, locked or damaged."""


class Store:
    """An open store. Only `create` makes a database where there is none."""

    def __init__(self, *, create: bool = False) -> None:
        for name, value in DEFAULTS.items():
            os.environ.setdefault(name, value)
        import mlflow

        embedded = f"sqlite:///{quote(str(Path.cwd() / DATABASE))}"
        self.uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else embedded
        self._database = _database_of(self.uri)
        if self._database and not (create or self._database.exists()):
            raise NoStore(
                f"There is no MLflow store at {self._database}. Run this in the folder where you "
                "trained, or set MLFLOW_TRACKING_URI."
            )
        # Two processes that create one store at once collide.
        with self.lock():
            if self._database and self._database.exists():
                _follow_move(self._database)
            self.client: Any = mlflow.MlflowClient(self.uri)
            self.experiment = self._experiment(create)

    def lock(self) -> AbstractContextManager[Any]:
        """Keeps other stgnn commands out of an embedded store. A server offers no lock."""
        if self._database is None or not os.access(self._database.parent, os.W_OK):
            return nullcontext()
        return FileLock(f"{self._database}.lock", timeout=LOCK_WAIT_SECONDS)

    def _experiment(self, create: bool) -> str | None:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
        if create and self.client.get_experiment_by_name(name) is None:
            with unless("RESOURCE_ALREADY_EXISTS"):
                artifacts = _artifacts_beside(self._database) if self._database else None
                self.client.create_experiment(name, artifacts, EXPERIMENT_TAGS)
        found = self.client.get_experiment_by_name(name)
        return found.experiment_id if found else None


def state() -> str:
    """For `stgnn doctor`. It raises if the store does not answer."""
    with or_fail("The store cannot be read"), suppress(NoStore):
        Store()
        return "answers"
    return "none here yet: the first training makes one"


@contextmanager
def or_warn(loss: str) -> Iterator[None]:
    """Go on after a failure of the store, and say what it cost."""
    try:
        yield
    except Exception as error:  # Stores raise all kinds: SQL, HTTP, files.
        log.warning("%s: %s", loss, _cause(error))


@contextmanager
def or_fail(loss: str) -> Iterator[None]:
    """Turn a failure of the store into a message, where the work cannot go on without it."""
    try:
        yield
    except StgnnError:
        raise
    except Exception as error:
        raise StoreFailure(
            f"{loss}: {_cause(error)}. Check MLFLOW_TRACKING_URI, and that the store is up."
        ) from error


@contextmanager
def unless(*codes: str) -> Iterator[None]:
    """Ignore the errors of MLflow that have one of these codes."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise


def _cause(error: Exception) -> str:
    """A refused connection comes wrapped in several errors, each longer than the last."""
    root: BaseException = error
    while inner := root.__cause__ or root.__context__:
        root = inner
    shown = root if isinstance(root, OSError) else error
    return str(shown).partition("\n")[0].rstrip(". ") or repr(shown)


def _database_of(uri: str) -> Path | None:
    from sqlalchemy import make_url

    path = make_url(uri).database if uri.startswith("sqlite:") else None
    return Path(path).absolute() if path else None


def _artifacts_beside(database: Path) -> str:
    return database.with_name(ARTIFACTS).as_uri()


def _follow_move(database: Path) -> None:
    """Point a store that was moved or copied with its artifacts at their new place.

    MLflow stores absolute paths and has no call to change them. It would find no model, and
    would make the old folder again for the next run.
    """
    here, artifacts = _artifacts_beside(database), database.with_name(ARTIFACTS)
    with closing(sqlite3.connect(database)) as tables, tables:
        # This also finds a locked or damaged file, which MLflow would retry for minutes.
        if ("runs",) not in tables.execute("SELECT name FROM sqlite_master").fetchall():
            return
        elsewhere = tables.execute(
            "SELECT artifact_location, run_uuid FROM runs JOIN experiments USING (experiment_id)"
            " WHERE artifact_location GLOB 'file:*' AND artifact_location != ?",
            [here],
        )
        for old in {place for place, run in elsewhere if (artifacts / run).is_dir()}:
            for table, column in [("experiments", "artifact_location"), ("runs", "artifact_uri")]:
                tables.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": here},
                )
            log.info("The MLflow store has moved from %s. Its paths now point here.", old)
