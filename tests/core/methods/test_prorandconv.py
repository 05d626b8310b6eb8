import torch
from torch.nn import functional as F
from torchvision.ops import deform_conv2d

from sdg.core.methods import prorandconv
from sdg.core.methods.prorandconv import deformed_convolution, tap_positions
from tests.support import make_engine


def test_the_convolution_is_torchvisions_deformable_one():
    images, kernel, offsets = torch.randn(2, 3, 7, 9), torch.randn(3, 3, 3, 3), torch.randn(9, 2, 7, 9)
    deformed = deform_conv2d(images, offsets.view(1, 18, 7, 9).repeat(2, 1, 1, 1), kernel, padding=1)
    for moved, expected in ((offsets, deformed), (0 * offsets, F.conv2d(images, kernel, padding=1))):
        actual = deformed_convolution(images, kernel, tap_positions(moved))
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_one_block_is_repeated_a_random_number_of_times(monkeypatch):
    method, kernels, lengths = make_engine("prorandconv", repeats=3).learner, [], set()
    monkeypatch.setattr(prorandconv, "deformed_convolution", lambda images, kernel, _: kernels.append(kernel) or images)
    for _ in range(30):
        kernels.clear()
        method.filtered(torch.rand(2, 3, 8, 8))
        assert all(torch.equal(kernel, kernels[0]) for kernel in kernels)
        lengths.add(len(kernels))
    assert lengths == {1, 2, 3}
