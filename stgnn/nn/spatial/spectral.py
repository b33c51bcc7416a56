import torch
from torch import Tensor
from torch.nn.functional import pad

from stgnn.graphs.graph import Graph
from stgnn.graphs.spectrum import spectrum
from stgnn.nn.layers import JoinedLinear, Linear
from stgnn.nn.spatial.block import BlockSpec, SpatialBlock


class SpectralConv(SpatialBlock):
    """A filter on the Laplacian's first `modes` eigenvectors U (Bruna et al., 2014).

    out = Linear(x) + U Linear([b_1 U^T x, ..., b_filters U^T x])

    The b are overlapping triangles over the eigenvalues, and fall to zero at the first that is left
    out. So it does not matter which eigenvectors a solver picks where eigenvalues are equal.
    """

    spans_the_graph = True

    def __init__(self, in_channels: int, out_channels: int, spec: BlockSpec) -> None:
        super().__init__(in_channels, out_channels, spec)
        self.modes, self.filters = spec.settings.modes, spec.settings.filters
        self.own = Linear(in_channels, out_channels, spec.bias)
        self.mix = JoinedLinear(self.filters * in_channels, out_channels, bias=False)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        transform, frequencies = graph.derived(spectrum, self.modes)
        bands = (
            1 - (self.filters * frequencies - torch.arange(self.filters)[:, None]).abs()
        ).relu()
        modes = transform(x)[: len(frequencies)].view(len(frequencies), -1, x.shape[-1])
        mixed = self.mix([band[:, None, None] * modes for band in bands.to(modes)])
        back = transform.transposed(pad(mixed, (0, 0, 0, 0, 0, graph.size - len(mixed))))
        return self.own(x) + back.view(*x.shape[:-1], -1)
