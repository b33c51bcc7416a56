"""Ctrl-C as a request to finish with what there is."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_asked = threading.Event()


def interrupted() -> bool:
    return _asked.is_set() and threading.current_thread() is threading.main_thread()


@contextmanager
def finishing_on_interrupt() -> Iterator[None]:
    """The first Ctrl-C makes `interrupted` true, which ends every budget. The second stops all."""
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return

    def finish(*_: object) -> None:
        _asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, finish)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _asked.clear()
