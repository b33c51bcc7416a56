"""Time a whole Python process.

Import nothing heavy beside this: a child's peak memory starts from its parent's.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Outcome(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest single process."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def python(*arguments: object, cwd: Path | None = None, fine: tuple[int, ...] = (0,)) -> Outcome:
    """Run Python to its end. An exit code that is not `fine` raises `CalledProcessError`."""
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in fine:
        print(text, file=sys.stderr)
        raise subprocess.CalledProcessError(process.returncode, command)
    unit = 1 if sys.platform == "darwin" else 1024
    return Outcome(seconds, usage.ru_maxrss * unit / 1e6, text.strip())
