"""The command line. Heavy imports happen inside each command, so that help is quick."""

import atexit
import gc
import io
import sys
import time

started: float | None = None
"""When `main` began. --time-limit counts from then, so it covers the slow imports too."""


def main() -> None:
    global started
    started = time.monotonic()
    from stgnn.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack an id's letters.
    # Collecting all of torch and MLflow on the way out would take up to two seconds.
    atexit.register(gc.freeze)
    app(prog_name="stgnn")
