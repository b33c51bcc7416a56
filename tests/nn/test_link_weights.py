import numpy as np
import pytest

from stgnn.nn.link_weights import link_weights
from tests.synthetic import chain, daily_pattern, fit, inner, network_of


def weights_of(name, prepare=lambda model: None, **given):
    network = network_of(daily_pattern(), chain(5))
    forecaster = fit(network, name, steps=2, **given)
    model = inner(forecaster)
    prepare(model)
    windows = model.features.windows(network, forecaster.fitted.graph, range(400, 404))
    return link_weights(model, lambda: model.predict(windows.batch(np.arange(400, 404))))


def test_attention_follows_the_links_and_sums_to_one_at_each_target():
    source, target, weight = weights_of("dcrnn", spatial="gat")["attention"]
    assert set(target - source) == {0, 1}
    assert np.bincount(target, weight) == pytest.approx(np.ones(5))


def test_importance_is_the_mean_over_layers_and_follows_the_direction_of_its_subset():
    def prepare(model):
        for number, layer in enumerate(model.layers):
            layer.spatial.importance[1].change.data.fill_(2 * number + 1)

    source, target, weight = weights_of("st-gcn", prepare)["importance"]
    assert weight[target == source + 1] == pytest.approx([3] * 4)
    assert weight[target != source + 1] == pytest.approx([1] * 9, abs=0.1)


@pytest.mark.parametrize(("spatial", "furthest"), [("cheb", 2), ("diffusion", 4)])
def test_spatial_attention_is_given_only_where_it_has_an_effect(spatial, furthest):
    source, target, _ = weights_of("astgcn", spatial=spatial)["spatial attention"]
    assert abs(source - target).max() == furthest


@pytest.mark.parametrize("name", ["stgcn", "last-value"])
def test_a_model_with_fixed_weights_reports_none(name):
    assert weights_of(name) == {}
