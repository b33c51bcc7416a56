import tomllib
from pathlib import Path

import stgnn

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("stgnn/**/*.py")}
    assert set(listed) == found | {"stgnn.dashboards", "stgnn.data", "stgnn.pipelines"}


def test_every_public_name_is_offered_for_completion_and_resolves():
    assert set(stgnn.__all__) <= set(dir(stgnn))
    assert all(callable(getattr(stgnn, name)) for name in stgnn.__all__)
