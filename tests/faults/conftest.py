import shutil
from contextlib import chdir

import pytest

from tests.faults.site import build


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("pristine")):
        build()
    return folder


@pytest.fixture
def site(pristine, tmp_path, monkeypatch):
    """A copy to harm, as the working folder."""
    monkeypatch.chdir(folder := shutil.copytree(pristine, tmp_path / "site"))
    return folder
