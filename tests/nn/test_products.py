import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from stgnn.nn import products


@pytest.fixture(autouse=True, params=[0, torch.inf], ids=["large", "small"])
def _each_kernel(request, monkeypatch):
    monkeypatch.setitem(products.LEAST_MULTIPLICATIONS, torch.float32, request.param)


def assert_same_function(one, other, *shapes):
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    outs = one(*inputs), other(*inputs)
    probe = torch.randn(outs[1].shape)
    results = ([out, *torch.autograd.grad(out, inputs, probe)] for out in outs)
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(5, 3, 2, 7), (5, 7), (1, 1, 7), (5, 3, 1)])
def test_linear_is_torchs(shape):
    assert_same_function(products.linear, functional.linear, shape, (4, shape[-1]), (4,))


def test_the_matrix_product_and_the_weight_gradient_are_torchs():
    assert_same_function(products.matrix_times, torch.matmul, (5, 5), (5, 12))
    x, gradient = torch.randn(5, 3, 7), torch.randn(5, 3, 4)
    assert_close(products.weight_gradient(x, gradient), torch.einsum("sbi,sbo->oi", x, gradient))


@pytest.mark.parametrize("channels", [2, 9])
@pytest.mark.parametrize(
    ("steps", "kernel", "stride", "dilation", "padding"),
    [
        (7, 3, 1, 1, 0),
        (7, 3, 2, 1, 1),
        (8, 3, 2, 1, 1),
        (6, 3, 3, 1, 1),
        (8, 2, 2, 1, 0),
        (7, 2, 2, 1, 0),
        (7, 2, 1, 2, 0),
        (4, 4, 1, 1, 0),
        (1, 3, 1, 1, 1),
    ],
)
def test_the_time_convolution_is_conv1d_with_strides_from_the_newest_step(
    channels, steps, kernel, stride, dilation, padding
):
    def ours(*inputs):
        return products.time_convolution(*inputs, stride=stride, dilation=dilation, padding=padding)

    def reference(x, weight, bias):
        taps = weight.view(5, kernel, channels).mT
        every = functional.conv1d(x.flatten(0, 1).mT, taps, bias, 1, padding, dilation).mT
        return every.flip(1)[:, ::stride].flip(1).unflatten(0, x.shape[:2])

    assert_same_function(ours, reference, (3, 2, steps, channels), (5, kernel * channels), (5,))
