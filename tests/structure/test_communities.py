from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stgnn
from tests.structure.helpers import cliques, linked
from tests.synthetic import daily_pattern, edge_list, fit, network_of

PAIRS, LABELS = [*cliques(3, 4), (2, 3)], [2, 2, 2, 1, 1, 1, 1, 0]


def labels(*arguments, **options):
    return stgnn.graph(*arguments, **options).communities().table["community"].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_communities_count_from_the_largest_and_unlinked_sensors_are_apart(seed):
    assert labels(linked(PAIRS, 8), seed=seed) == LABELS


def test_a_graph_that_changes_is_asked_at_a_time():
    noon = pd.Timestamp("2024-03-01 12:00")
    network = linked([(0, 1), (1, 2)], 3, valid_from=[pd.NaT, noon], valid_to=[noon, pd.NaT])
    assert labels(network, at="2024-03-01 11:00") == [1, 1, 0]
    assert labels(network) == [0, 1, 1]


@pytest.fixture(scope="module")
def network():
    values = daily_pattern(sensors=8)
    values[500:560, 0] = np.nan
    return network_of(values, edge_list(PAIRS))


@pytest.fixture(scope="module")
def model(network):
    return fit(network, "last-value", test_from=network.grid.label(500))


def test_a_communitys_score_counts_each_reading_once(network, model):
    result = model.backtest(network, by="community", forecasts=True)
    rows = result.forecasts
    errors = (rows["forecast"] - rows["actual"]).abs().groupby(rows["community"])
    np.testing.assert_allclose(result.by_community["mae"], errors.mean(), rtol=1e-6)
    assert result.by_community["scored"].tolist() == errors.count().tolist()
    assert result.by_community["sensors"].tolist() == [1, 4, 3]


def test_a_forecast_gains_only_the_column_and_the_archive_does_not(network, model):
    table = stgnn.forecast(model, network, by="community", archive="archive")
    assert table.query("step == 1")["community"].tolist() == LABELS
    pd.testing.assert_frame_equal(table.drop(columns="community"), model.forecast(network))
    assert "community" not in pd.read_parquet(next(Path("archive").rglob("*.parquet")))


def test_scores_are_grouped_by_the_correlations_of_the_training_period():
    one, other = np.random.default_rng(0).normal(size=(2, 600))
    early, late = np.stack([one, one, -one, -one], 1), np.stack([other, -other] * 2, 1)
    network = network_of(np.r_[early[:200], 10 * late[200:]])
    model = fit(network, "last-value", test_from=network.grid.label(200))
    assert labels(network) == [1, 2, 1, 2]
    assert labels(network, model) == [1, 1, 2, 2]
    assert list(model.backtest(network, by="community").communities.values()) == [1, 1, 2, 2]
