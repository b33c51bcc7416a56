import shutil
from contextlib import chdir

import pytest

import stgnn
from tests.tracking.helpers import NETWORK, train


@pytest.fixture(scope="session")
def _template(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("template")):
        stgnn.save(NETWORK, "network")
        train("last-value", out="first", register="flow")
    return folder


@pytest.fixture
def workspace(_template, tmp_path):
    """`network`, a weak model `first`, and a store in which that is the champion of "flow".

    It is a copy, since MLflow takes seconds to make a store.
    """
    return shutil.copytree(_template, tmp_path, dirs_exist_ok=True)
