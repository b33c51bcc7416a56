"""Showing how training goes: a bar in a terminal, and now and then a line in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from stgnn.cli.console import notes
from stgnn.training.events import Listener, Progress

LOG_SECONDS = 10


@contextmanager
def training_progress() -> Iterator[Listener]:
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[state]}"),
    )
    with bars.Progress(
        *columns, console=notes, transient=True, disable=not notes.is_terminal, refresh_per_second=4
    ) as display:
        bar = display.add_task("Preparing", total=1, state="")
        began: dict[str, tuple[float, float]] = {}
        validation, logged = "", time.monotonic()

        def show(progress: Progress) -> None:
            nonlocal validation, logged
            now, stage = time.monotonic(), progress.stage
            since, done_then = began.setdefault(stage, (now, progress.done))
            state = f"{progress.done:4.0%}, step {progress.step:,}"
            if progress.done > done_then:
                left = (now - since) * (1 - progress.done) / (progress.done - done_then)
                state += f", {int(left) // 60}:{int(left) % 60:02} left"
            if progress.step == 1:
                validation = ""
            if progress.validation_error is not None:
                validation = f", validation MAE {progress.validation_error:.4g}"
                if not notes.is_terminal and (progress.done == 1 or now > logged + LOG_SECONDS):
                    logged = now
                    notes.print(f"{stage}: {state}{validation}")
            display.update(
                bar, description=stage, completed=progress.done, state=state + validation
            )

        yield show
