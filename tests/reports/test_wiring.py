import numpy as np
import pytest

import stgnn
from stgnn.reports import style, wiring
from stgnn.reports.study import Focus
from stgnn.reports.survey import Survey
from tests.structure.helpers import cliques, linked


@pytest.fixture(scope="module")
def cards():
    """Of two groups that lack one link and have one between them, and a sensor with no link."""
    network = linked([*cliques(6, 6)[1:], (5, 6)], 13)
    graph, maps = stgnn.graph(network), Survey(network).maps
    answers = graph.importance(), graph.communities(), graph.embeddings(), graph.links("jaccard")
    views = [wiring.view(maps, graph.snapshot, it, Focus("value", 0, "s007")) for it in answers]
    return {card.title: card for view in views for row in view.rows for card in row}


def colours(card):
    return card.figure.data[-1].marker.color


def test_each_sensor_is_coloured_by_its_own_answer(cards):
    assert np.argmax(colours(cards["Betweenness"])) in (5, 6)
    assert list(colours(cards["Communities"])) == [style.BLUE] * 6 + [style.ORANGE] * 6 + ["white"]
    similarity = colours(cards["Similarity"])
    assert similarity[7] == pytest.approx(1)
    assert similarity[8:12].min() > similarity[:5].max()
    assert np.isnan(similarity[12])


@pytest.mark.parametrize(("colour", "ends"), [(style.BLUE, [0, 1]), (style.RED, [5, 6])])
def test_missing_and_doubtful_links_are_drawn_between_their_sensors(cards, colour, ends):
    *lines, sensors = cards["The advice"].figure.data
    drawn = np.concatenate([line.x for line in lines if line.line.color == colour])
    np.testing.assert_array_equal(drawn, [*sensors.x[ends], np.nan])
