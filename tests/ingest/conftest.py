from textwrap import dedent

import pytest


@pytest.fixture
def file(tmp_path):
    """Write text, less its indentation, and give the path."""

    def write(text, name="readings.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(text).removeprefix("\n").encode(encoding))
        return path

    return write
