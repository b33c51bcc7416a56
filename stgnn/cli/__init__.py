"""The command line. Heavy imports happen inside each command, so that help is quick."""

import atexit
import gc
import io
import sys
import time

STARTED = time.monotonic()
"""--time-limit counts from here, before anything slow is imported."""


def main() -> None:
    from stgnn.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack an id's letters.
    # Collecting all of torch and MLflow on the way out would take up to two seconds.
    atexit.register(gc.freeze)
    app(prog_name="stgnn")
