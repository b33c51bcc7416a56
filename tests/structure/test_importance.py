import numpy as np
import pytest

import stgnn
from stgnn.structure import importance, silence
from tests.structure.helpers import linked
from tests.synthetic import chain, daily_pattern, fit, network_of, values_of, with_values


def by_sensor(answer):
    return answer.table.set_index("sensor_id").sort_index()


def test_paths_take_the_heavy_links_and_rank_flows_along_them():
    diamond = linked([(0, 1), (1, 3), (0, 2), (2, 3)], 4, weight=[1, 1, 0.1, 0.1])
    table = by_sensor(stgnn.graph(diamond).importance())
    assert table["betweenness"].tolist() == pytest.approx([0, 1 / 6, 0, 0])
    assert table["pagerank"].rank().tolist() == [1, 3, 2, 4]


def test_a_large_graph_says_that_betweenness_is_estimated(monkeypatch):
    monkeypatch.setattr(importance, "PATH_STEPS", 1)
    answer = stgnn.graph(network_of(np.ones((9, 50)), chain(50))).importance()
    assert answer.betweenness_sources == 32
    assert "estimated" in answer.notes[0]


@pytest.fixture(scope="module")
def flowing():
    """Each sensor reads what the one upstream of it read a step before."""
    noise = np.random.default_rng(0).normal(50, 5, 405)
    return network_of(np.column_stack([noise[5 - n : 405 - n] for n in range(5)]), chain(5))


@pytest.fixture(scope="module")
def ridge(flowing):
    return fit(flowing, "ridge", horizon=1, test_from=flowing.grid.label(300))


def test_only_a_sensor_that_feeds_another_is_missed_by_the_others(flowing, ridge):
    answer = stgnn.graph(flowing, ridge).importance()
    table = by_sensor(answer)
    assert table["others_mae_rise"].iloc[0] > 5 * table["standard_error"].iloc[0] > 0
    assert abs(table["others_mae_rise"].iloc[4]) < 0.2 * table["others_mae_rise"].iloc[0]
    assert answer.silence["unseen"]
    assert answer.silence["from"] == flowing.grid.label(300)
    assert answer.silence["mae"]["value"] == pytest.approx(ridge.backtest(flowing).mae, rel=1e-4)


@pytest.mark.parametrize("name", ["graph-wavenet", "astgcn"])
def test_a_rise_is_what_forecasting_without_the_readings_gives(name, monkeypatch):
    monkeypatch.setattr("stgnn.models.astgcn.VALUES_PER_FORECAST", 1)
    network = network_of(daily_pattern(missing=0), chain(5))
    model = fit(network, name, steps=2, window=4, test_from=network.grid.label(500))
    network, silent = network.before(503), values_of(network)[:503]
    silent[492:500, 1] = np.nan

    def errors(data):
        rows = model.backtest(data, forecasts=True).forecasts
        return (rows["forecast"] - rows["actual"]).abs().groupby(rows["sensor_id"]).mean()

    rise = errors(with_values(network, silent)) - errors(network)
    found = by_sensor(stgnn.graph(network, model).importance()).loc["s001"]
    assert rise["s001"] != 0
    assert found["own_mae_rise"] == pytest.approx(rise["s001"], abs=1e-4)
    assert found["others_mae_rise"] == pytest.approx(rise.drop("s001").mean(), abs=1e-4)


def test_sensors_that_were_not_measured_are_blank_and_counted(flowing, ridge, monkeypatch):
    monkeypatch.setattr(silence, "SENSOR_WINDOWS", 1)
    monkeypatch.setattr(silence, "FEWEST_SENSORS", 2)
    answer = stgnn.graph(flowing, ridge, issue_times=3).importance()
    assert answer.table["others_mae_rise"].isna().tolist() == [False] * 2 + [True] * 3
    assert answer.silence["issues"] == 3
    assert "Only 2 of the 5 sensors" in answer.notes[-1]


def test_a_sensor_that_is_new_to_the_model_is_named_as_such(flowing, ridge):
    grown = network_of(values_of(flowing)[:, [0, 1, 2, 3, 4, 4]], chain(6))
    answer = stgnn.graph(grown, ridge, issue_times=3).importance()
    assert answer.notes[-1] == 'New to the model, and so not measured: "s005".'
    assert "PageRank" not in " ".join(answer.notes)


def test_readings_that_the_model_learned_from_are_called_so(flowing, ridge):
    answer = stgnn.graph(flowing.before(300), ridge).importance()
    assert not answer.silence["unseen"]
    assert "has learned from those readings" in answer.notes[-1]
