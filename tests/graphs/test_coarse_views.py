"""The spectrum and the districts of a graph."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from stgnn.graphs import spectrum as spectra
from stgnn.graphs.districts import graclus
from stgnn.nn.spatial.block import BlockSettings, BlockSpec
from tests.synthetic import graph_of


def ring(size):
    return torch.eye(size).roll(1, dims=1)


@pytest.mark.parametrize("most_for_dense", [0, 500])
def test_each_component_gets_its_own_lowest_modes(most_for_dense, monkeypatch):
    monkeypatch.setattr(spectra, "MOST_SENSORS_FOR_A_DENSE_SOLVER", most_for_dense)
    road = torch.diag(torch.ones(39), 1)
    transform, frequencies = spectra.spectrum(graph_of(torch.block_diag(road, road[:20, :20])), 3)
    values = [1 - np.cos(np.pi * np.arange(4) / (size - 1)) for size in (40, 20)]
    assert frequencies.tolist() == pytest.approx(
        np.r_[*(it[:3] / it[3] for it in values)], abs=1e-5
    )
    vectors = transform(torch.eye(60))
    assert_close(vectors[:6] @ vectors[:6].T, torch.eye(6))
    assert not vectors[:3, 40:].any()
    assert not vectors[6:].any()


@pytest.mark.parametrize("most_for_dense", [0, 500])
def test_the_spectral_block_ignores_which_of_equal_modes_is_kept(most_for_dense, monkeypatch):
    """A ring's modes come in pairs, and the cut falls inside one."""
    monkeypatch.setattr(spectra, "MOST_SENSORS_FOR_A_DENSE_SOLVER", most_for_dense)
    torch.manual_seed(0)
    block = BlockSpec(BlockSettings(spatial="spectral", modes=4)).build(2, 2)
    x, graph = torch.randn(30, 2), graph_of(ring(30))
    assert_close(block(graph, x.roll(7, 0)), block(graph, x).roll(7, 0))


def test_graclus_joins_the_closest_first_and_leaves_a_sensor_with_no_link_alone():
    road = torch.diag(torch.tensor([1, 0.5, 1, 0.1, 1, 0.5, 1, 0]), 1)
    found = [graclus(graph_of(road), levels).tolist() for levels in (1, 2, 3)]
    assert found == [[0, 0, 2, 2, 4, 4, 6, 6, 8], [0] * 4 + [4] * 4 + [8], [0] * 8 + [8]]
