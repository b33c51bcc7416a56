"""Where a job's tasks run: in this process, on local Dask workers, or on an existing cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from stgnn.errors import StgnnError

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS, WORKER_SECONDS = 15, 120

Outcomes = Iterator[tuple[Any, Any]]
"""Each item as it finishes, with the task's result or the exception that stopped it."""
Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Outcomes]


@contextmanager
def runner(workers: int | None, scheduler: str | None) -> Iterator[Runner]:
    """Give a function that runs a task on each item. Items hold paths: DGL graphs do not travel."""
    if workers is not None and scheduler is not None:
        raise StgnnError("--workers starts a cluster, and --scheduler names one. Give only one.")
    if workers is not None and workers < 1:
        raise StgnnError(f"--workers must be at least 1, not {workers}.")
    if workers is None and scheduler is None:
        yield _run_here
        return
    with ExitStack() as stack:
        cluster = scheduler if workers is None else stack.enter_context(_local_cluster(workers))
        yield partial(_run_on, stack.enter_context(_connect(cluster)))


def _run_here(task: Callable[[Any], Any], items: Sequence[Any]) -> Outcomes:
    for item in items:
        yield item, _outcome(partial(task, item))


def _run_on(client: "Client", task: Callable[[Any], Any], items: Sequence[Any]) -> Outcomes:
    from distributed import as_completed

    # Dask runs the tasks of a lost worker again on another.
    futures = dict(zip(client.map(task, items, pure=False), items, strict=True))
    for future in as_completed(futures, loop=client.loop):
        yield futures.pop(future), _outcome(future.result)


def _outcome(result: Callable[[], Any]) -> Any:
    try:
        return result()
    except Exception as error:
        # A traceback would keep the failed task's arrays alive.
        return error.with_traceback(None)


def _local_cluster(workers: int) -> Any:
    from distributed import LocalCluster

    # Whoever can reach a cluster can run code on it, so nothing listens beyond this machine.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def _connect(cluster: Any) -> Iterator["Client"]:
    from distributed import Client

    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StgnnError(
            f"Cannot reach a Dask scheduler at {cluster} ({error}). Check --scheduler."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise StgnnError(
                f"The scheduler at {cluster} has no workers. Start some with `dask worker`."
            ) from None
        yield client
