"""The command line. Heavy imports happen inside each command, so that help is quick."""

import time

STARTED = time.monotonic()
"""--time-limit counts from here, before anything slow is imported."""


def main() -> None:
    from stgnn.cli.app import app

    app(prog_name="stgnn")
