import itertools

import numpy as np

from tests.synthetic import edge_list, network_of

LEFT_OUT = [(0, 1), (8, 9), (16, 17)]


def cliques(*sizes):
    """The pairs within groups of consecutive sensors."""
    groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return [pair for group in groups for pair in itertools.combinations(group.tolist(), 2)]


def linked(pairs, sensors, **columns):
    return network_of(np.ones((30, sensors)), edge_list(pairs, **columns))


def positions(table):
    return sorted((int(one[1:]), int(other[1:])) for one, other in table.iloc[:, :2].to_numpy())
