from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stgnn.reports import learning, outlook, soundness, trust
from stgnn.reports.atlas import Atlas
from stgnn.reports.study import Focus, Study
from stgnn.reports.survey import Survey
from stgnn.reports.text import number
from tests.synthetic import chain, daily_pattern, edge_list, fit, ids, network_of, with_values

TEST_FROM = "2024-03-18"


@pytest.fixture(scope="module")
def network():
    return network_of(daily_pattern(), chain(5))


@pytest.fixture(scope="module")
def tested(network):
    return fit(network, "ridge", test_from=TEST_FROM)


def cards(view):
    return {card.title: card for row in view.rows for card in row}


def notices(view):
    return " ".join(notice.text for notice in view.notices)


def traces(card):
    return {trace.name: trace for trace in card.figure.data}


def forecast_view(study, position=None):
    position = study.newest_issue[0] if position is None else position
    return outlook.view(study, Focus("value", position, "s001"))


def test_a_model_that_learned_from_everything_shows_its_held_out_scores_and_says_so(network):
    model = fit(network, "ridge").fitted
    spoiled = with_values(network, daily_pattern() * 3)
    view = trust.view(Study(spoiled, model), "value")
    assert "held-out scores" in notices(view)
    assert view.tiles[0].value == number(model.held_out.mae)
    assert {"The worst moments", "Error by hour and weekday"} <= set(cards(view))
    assert "The forecast before" not in traces(cards(forecast_view(Study(network, model)))["s001"])


def test_held_out_scores_without_moments_are_still_shown_by_hour(network):
    model = fit(network, "ridge").fitted
    older = replace(model, held_out=replace(model.held_out, time_sums={}))
    bars = cards(trust.view(Study(network, older), "value"))["Error by hour"].figure.data[0]
    np.testing.assert_allclose(bars.y, model.held_out.by_hour["mae"])


def test_with_nothing_to_test_on_no_score_is_shown(network):
    view = trust.view(Study(network, replace(fit(network, "ridge").fitted, held_out=None)), "value")
    assert "nothing to test the model on" in notices(view)
    assert not view.tiles


def test_a_forecast_of_readings_that_were_learned_from_is_marked_as_no_test(network, tested):
    study = Study(network, tested.fitted)
    first_unseen = study.position(TEST_FROM)
    assert "no test" in notices(forecast_view(study, first_unseen - 2))
    assert notices(forecast_view(study, first_unseen - 1)) == ""


def test_at_the_newest_reading_the_forecast_before_is_drawn_over_what_happened(network, tested):
    drawn = traces(cards(forecast_view(Study(network, tested.fitted)))["s001"])
    earlier = tested.forecast(network, at="2024-03-24 20:00").query("sensor_id == 's001'")
    np.testing.assert_allclose(drawn["The forecast before"].y, earlier["forecast"])
    assert list(drawn["The forecast before"].x) == list(drawn["Readings"].x[-3:])


def test_the_worst_moment_hour_and_sensor_are_where_the_readings_jumped(network, tested):
    values = daily_pattern()
    values[-40, 3] = 5000  # Saturday, 08:00.
    found = cards(trust.view(Study(with_values(network, values), tested.fitted), "value"))
    assert found["The worst sensors"].table["sensor"].iloc[0] == "s003"
    assert "Sat 23 Mar 2024, 08:00" in found["The worst moments"].table["valid_time"].tolist()
    grid = found["Error by hour and weekday"].figure.data[0]
    errors = pd.DataFrame(grid.z, grid.y, grid.x)
    assert errors.loc["Sat", 8] > 50 * errors.loc["Sat", 7]


def test_a_thinned_period_is_the_newest_and_is_named(network, tested, monkeypatch):
    assert "thinned" not in notices(trust.view(Study(network, tested.fitted), "value"))
    monkeypatch.setattr("stgnn.reports.study.MOST_SCORED_READINGS", 5 * 100)
    monkeypatch.setattr("stgnn.reports.study.MOST_SCORED_FORECASTS", 5 * 3 * 25)
    study = Study(network, tested.fitted)
    view = trust.view(study, "value")
    assert "20 issue times (one in 5). The period was thinned" in notices(view)
    rows = tested.backtest(network, forecasts=True).forecasts
    rows = rows[rows["issue_time"].isin(rows["issue_time"].unique()[-100::5])]
    assert study.scores.mae == pytest.approx((rows["forecast"] - rows["actual"]).abs().mean())


def test_thinned_lines_are_named(network, tested, monkeypatch):
    monkeypatch.setattr(outlook, "MOST_POINTS", 200)
    view = forecast_view(Study(network, tested.fitted))
    assert "one step in 2 is drawn" in notices(view)
    assert len(traces(cards(view)["s001"])["Forecast"].y) == 2


def test_known_ahead_values_that_end_with_the_readings_move_the_forecast_back():
    network = network_of(daily_pattern(), chain(5), price=("known", np.arange(576) % 7))
    study = Study(network, fit(network, "ridge").fitted)
    assert study.newest_issue[0] == 575 - 3
    assert 'not from the newest reading. The known-ahead variable "price"' in notices(
        forecast_view(study)
    )


def test_a_sensor_that_the_model_does_not_know_is_marked_and_not_explained(tested):
    study = Study(network_of(daily_pattern(sensors=6), chain(6)), tested.fitted)
    focus = Focus("value", 575, "s005")
    assert "new_sensor" in cards(outlook.view(study, focus))["s005"].note
    assert "Which inputs moved it" not in cards(learning.view(study, focus, ""))
    errors = cards(trust.view(study, "value"))["Error by sensor"].figure.data[-1].marker.color
    assert len(errors) == 6


def test_gaps_and_dead_and_stuck_sensors_are_shown_without_a_model():
    values = daily_pattern(missing=0)
    values[:, 0], values[100:200, 1], values[300:330, 2] = np.nan, 7, np.nan
    view = soundness.view(Survey(network_of(values, chain(5))), "value", 575)
    assert [tile.value for tile in view.tiles] == ["21.0%", "1", "0", "1"]
    chart = cards(view)["Missing readings"].figure
    assert chart.layout.yaxis.ticktext == ("All sensors", "s000", "s002")
    assert np.flatnonzero(chart.data[2].z[0]).tolist() == list(range(100, 110))
    faults = cards(view)["What to look into"].table.set_index("fault")
    assert faults.loc["Stuck"].tolist() == ['"s001"', "100 steps from Tue 5 Mar 2024, 04:00"]


@pytest.mark.parametrize(("position", "links"), [(10, 1), (300, 2)])
def test_the_graph_is_that_of_the_chosen_time(position, links):
    edges = edge_list([(0, 1), (2, 3)], valid_from=pd.to_datetime([None, "2024-03-10"]))
    view = soundness.view(Survey(network_of(daily_pattern(), edges)), "value", position)
    chart = cards(view)["The graph"].figure
    assert sum(len(trace.x) // 3 for trace in chart.data[:-1] if trace.visible) == links
    assert [step.label.split(": ")[1] for step in chart.layout.sliders[0].steps] == [
        "1 link",
        "2 links",
    ]


def test_data_without_links_or_coordinates_is_drawn_on_the_models_graph(tested):
    links = Study(network_of(daily_pattern()), tested.fitted).links(575)
    pd.testing.assert_frame_equal(links, chain(5))


@pytest.mark.parametrize("count", [30, 700])
def test_without_coordinates_linked_sensors_are_drawn_near_each_other(count):
    sensors = pd.DataFrame(index=ids(count + 3))
    points = Atlas.of(sensors, lambda: chain(count)).points
    linked = np.linalg.norm(np.diff(points[:count], axis=0), axis=1)
    assert np.linalg.norm(points[0] - points[count - 1]) > 10 * linked.max()
    assert len(np.unique(points.round(3), axis=0)) == count + 3


def test_sensors_at_one_spot_or_at_none_do_not_hide_others():
    sensors = pd.DataFrame({"latitude": [1, 1, 2, None], "longitude": [5, 5, 6, None]}, ids(4))
    points = Atlas.of(sensors, pytest.fail).points
    assert 0.01 < np.linalg.norm(points[0] - points[1]) < 0.15
    assert points[2].tolist() == [6, 2]
    assert points[3, 1] < 0.95
