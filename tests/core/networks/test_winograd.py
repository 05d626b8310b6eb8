from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from sdg.core.networks import winograd
from sdg.core.networks.backbones.resnet import Residual

direct = partial(F.conv2d, padding=1)


def operands(count, height, width, inputs=3, outputs=5):
    shapes = (count, inputs, height, width), (outputs, inputs, 3, 3), (outputs,)
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


@pytest.fixture
def avx2(monkeypatch):
    monkeypatch.setattr(winograd, "SUITS_THE_CPU", True)


@pytest.mark.parametrize("shape", [(1, 4, 4), (5, 8, 12), (3, 7, 9), (2, 1, 2)])
def test_it_gives_the_direct_values_and_their_first_and_second_derivatives(shape, monkeypatch):
    def results(convolve):
        values = convolve(*given).relu_()
        first = torch.autograd.grad(values.square().sum(), given, create_graph=True)
        return values, first, torch.autograd.grad(sum(each.square().sum() for each in first), given)

    monkeypatch.setattr(winograd, "CACHED_VALUES", 1)  # so that a batch is taken in parts
    given = operands(*shape)
    torch.testing.assert_close(results(winograd.convolve), results(direct))


def test_it_gives_a_gradient_for_each_image_under_vmap():
    def by_image(convolve):
        gradient = torch.func.grad(lambda kernel, image: convolve(image[None], kernel, bias).square().sum())
        return torch.func.vmap(gradient, (None, 0))(kernel, maps)

    maps, kernel, bias = operands(3, 8, 8)
    torch.testing.assert_close(by_image(winograd.convolve), by_image(direct))


def test_fp32_keeps_five_digits():
    maps, kernel, _ = operands(2, 8, 8, 128, 128)
    exact = direct(maps.relu(), kernel)
    assert (winograd.convolve(maps.relu().float(), kernel.float()) - exact).std() < 1e-5 * exact.std()


def test_it_is_kept_from_16_bits_strides_and_small_maps(avx2):
    maps, plain = torch.empty(32, 1, 8, 8), nn.Conv2d(1, 1, 3)
    assert winograd.is_faster(maps, plain)
    assert not winograd.is_faster(maps, nn.Conv2d(1, 1, 3, stride=2))
    assert not winograd.is_faster(maps[:2], plain)
    assert not winograd.is_faster(maps[:, :, :5, :5], plain)
    with torch.autocast("cpu"):
        assert not winograd.is_faster(maps, plain)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_resnet_trains_with_it_and_learns_the_same(is_frozen, avx2, monkeypatch):
    def gradients():
        return torch.autograd.grad(block(maps).square().mean(), list(block.parameters()))

    block, maps = Residual(4, 4, 4, 1), torch.randn(8, 4, 8, 8)
    for _, norm in block.layers:
        nn.init.normal_(norm.train(not is_frozen).weight)
    with monkeypatch.context() as patch:
        patch.setattr(F, "conv2d", lambda *_, **__: pytest.fail("a direct convolution"))
        fast = gradients()
    monkeypatch.setattr(winograd, "is_faster", lambda *_: False)
    torch.testing.assert_close(fast, gradients())
