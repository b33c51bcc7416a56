import html
import socket
from importlib.resources import files
from pathlib import Path

import pytest
import streamlit as st
from stgnn.dashboards.server import Server
from stgnn.dashboards.workspace import Workspace
from streamlit.testing.v1 import AppTest

import stgnn
from tests.reports.helpers import awkward_network, run
from tests.synthetic import chain, daily_pattern, fit, network_of


@pytest.fixture(autouse=True)
def _fresh(monkeypatch):
    st.cache_resource.clear()
    monkeypatch.setattr("sys.argv", ["app.py"])


@pytest.fixture
def network():
    network = network_of(daily_pattern(), chain(5))
    stgnn.save(network, "my network")
    return network


def start():
    return AppTest.from_file(str(files("stgnn.dashboards") / "app.py"), default_timeout=120).run()


def text(app):
    assert not app.exception
    return html.unescape(" ".join(part.proto.body for part in app.get("html")))


def test_an_empty_folder_gets_first_steps_and_stays_empty():
    shown = text(start())
    assert "stgnn demo" in shown
    assert "stgnn ingest" in shown
    assert list(Path().iterdir()) == []


def test_a_network_gets_the_command_to_train_and_then_its_forecast(network):
    app = start()
    assert "stgnn train 'my network' --out model" in text(app)
    fit(network, "last-value").save("model")
    assert "Highest forecast" in text(app.run())


def test_the_model_and_the_network_follow_each_other(network):
    fit(network, "last-value").save("model")
    stgnn.save(awkward_network(), "newer")
    app = start()
    assert app.selectbox("network").value == "my network"
    assert "stgnn train newer --out model-2" in text(app.selectbox("network").select("newer").run())
    app.selectbox("model").select("model").run()
    assert app.selectbox("network").value == "my network"


def test_a_model_that_suits_no_network_is_explained(network):
    fit(awkward_network(), "last-value").save("model")
    assert "The model's time zone is Asia/Tokyo" in text(start())


def test_new_readings_move_the_forecast_on(network):
    fit(network, "last-value").save("model")
    stgnn.save(network.before(500), "my network")
    app = start()
    assert "21 Mar 2024, 19:00" in text(app)
    stgnn.save(network, "my network")
    assert "24 Mar 2024, 23:00" in text(app.run())


def test_a_damaged_model_is_named_without_a_traceback(network):
    fit(network, "last-value").save("model")
    next(Path("model").glob("member*")).write_bytes(b"")
    assert "The model at model is damaged" in text(start())


def test_the_search_finds_nested_folders_and_passes_over_copies(network):
    model = fit(network, "last-value")
    for path in ("runs/a/model", "mlartifacts/1/model", ".venv/model"):
        model.save(path)
    stgnn.forecast(model, network, archive="archive")
    assert Workspace.search(["."]) == Workspace(["my network"], ["runs/a/model"], ["archive"])


def test_mistakes_are_named_before_the_server_starts():
    assert "nowhere is not a folder" in run("dashboard", "nowhere", code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Change --port" in run("dashboard", "--port", port, code=2).stderr


def test_without_a_port_another_is_taken_if_the_usual_one_is_not_free(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr("stgnn.dashboards.server.USUAL_PORT", taken.getsockname()[1])
        assert Server.prepare(["."], "127.0.0.1", None, None).port != taken.getsockname()[1]
