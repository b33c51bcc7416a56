import networkx as nx
import numpy as np
import pandas as pd
import pytest

import stgnn
from stgnn.structure import scorers
from stgnn.structure.trial import Trial
from stgnn.tables import table_writer
from tests.structure.helpers import LEFT_OUT, cliques, linked, positions
from tests.synthetic import daily_pattern, edge_list, fit, network_of

STRAY = (3, 28)
PAIRS = [*(pair for pair in cliques(8, 8, 8, 8) if pair not in LEFT_OUT), STRAY]
REFERENCES = {"jaccard": nx.jaccard_coefficient, "adamic-adar": nx.adamic_adar_index}


@pytest.mark.parametrize("name", REFERENCES)
def test_scores_are_those_of_networkx_on_the_graph_without_the_pairs_own_link(name, monkeypatch):
    monkeypatch.setattr(scorers, "CELLS_AT_ONCE", 100)
    graph = nx.karate_club_graph()
    weights = nx.to_scipy_sparse_array(graph, dtype=float)
    scorer = scorers.BY_NEIGHBOURS[name](weights)

    def expected(pair):
        return next(REFERENCES[name](nx.restricted_view(graph, [], [pair]), [pair]))[2]

    pairs = [*graph.edges, *nx.non_edges(graph)]
    np.testing.assert_allclose(scorer.pairs(*np.array(pairs).T), list(map(expected, pairs)))
    best = scorer.best_pairs(30, np.arange(len(graph)), weights)
    highest = sorted(map(expected, nx.non_edges(graph)), reverse=True)[:30]
    np.testing.assert_allclose(best.weight, highest)
    np.testing.assert_allclose(scorer.pairs(best.source, best.target), highest)


def test_a_method_that_only_remembers_its_links_learns_nothing_of_those_it_is_judged_on():
    both_ways = [*PAIRS, *(pair[::-1] for pair in PAIRS)]
    trial = Trial(stgnn.graph(linked(both_ways, 32)).snapshot.undirected, seed=0)

    def remember(weights):
        return scorers.Scorer(weights.toarray(), np.eye(32))

    assert trial.auc(remember) == 0.5
    assert (trial.standings(remember) == 0.5).all()


@pytest.mark.parametrize("method", ["jaccard", "adamic-adar"])
def test_left_out_links_are_missing_and_a_stray_one_is_doubtful(method):
    review = stgnn.graph(linked(PAIRS, 33)).links(method)
    assert review.scores["auc"].item() > 0.9
    assert positions(review.missing) == LEFT_OUT
    assert positions(review.doubtful) == [STRAY]


def test_a_random_graph_gets_no_advice():
    pairs = list(nx.gnm_random_graph(200, 900, seed=0).edges)
    review = stgnn.graph(linked(pairs, 200)).links()
    assert review.scores["auc"].between(0.35, 0.65).all()
    assert review.method is None
    assert set(review.table["status"]) == {"given"}


def test_a_learned_adjacency_is_scored_with_a_warning():
    network = network_of(daily_pattern(96, 12), edge_list(cliques(6, 6)[1:]))
    model = fit(network, steps=1)
    review = stgnn.graph(network, model).links("learned")
    learned = model.learned_graph(12).query("source != target")
    best = review.missing.iloc[0]
    pair = learned[learned[["source", "target"]].isin(best.tolist()[:2]).all(axis=1)]
    assert best["score"] == pair["weight"].max()
    assert "no link was hidden" in " ".join(review.notes)
    with pytest.raises(stgnn.StgnnError, match="--model"):
        stgnn.graph(network).links("learned")


def ingested(edges):
    times = pd.date_range("2024-03-01", periods=48, freq="h", name="time")
    readings = pd.DataFrame(daily_pattern(48, 32), times, [f"{n:03}" for n in range(32)])
    return stgnn.read(readings, edges=edges, timezone="Asia/Tokyo")


@pytest.mark.parametrize(("kind", "ending"), [("weight", "csv"), ("distance", "parquet")])
def test_the_edge_list_is_ingested_with_every_given_row_and_the_missing_links(kind, ending):
    rows = [(*pair, 300.0 + sum(pair), None, None) for pair in PAIRS]
    rows += [(5, 5, 1.0, None, None), (0, 1, 300.0, "2024-03-01 02:00", "2024-03-01 08:00")]
    edges = pd.DataFrame(rows, columns=["source", "target", kind, "valid_from", "valid_to"])
    edges[["source", "target"]] = edges[["source", "target"]].map("{:03}".format)
    network = ingested(edges)
    table = stgnn.graph(network, count=2).links("jaccard").table
    with table_writer(f"edges.{ending}") as write:
        write(table)

    both = ingested(f"edges.{ending}").edges.merge(network.edges, how="outer", indicator=True)
    assert (both["_merge"] == "both").sum() == len(edges)
    added = both[both["_merge"] != "both"]
    assert added["source"].tolist() == ["008", "009", "016", "017"]
    assert added["target"].tolist() == ["009", "008", "017", "016"]
    assert added[kind].between(315, 345).all()
    assert (added["valid_from"] == network.grid.parse("2024-03-01 08:00")).all()
    assert added["valid_to"].isna().all()
    assert table.query("status == 'doubtful'")[["source", "target"]].values.tolist() == [
        ["003", "028"]
    ]
