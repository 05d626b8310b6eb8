import pytest
import torch

from sdg.core.data.shifts import SHIFTS


@pytest.mark.parametrize("family", SHIFTS)
def test_a_shift_is_seeded_and_differs_by_image(family):
    images = torch.rand(1, 3, 20, 28).repeat(6, 1, 1, 1)
    before = images.clone()
    first, again, other = (SHIFTS[family](images, torch.Generator().manual_seed(seed)) for seed in (0, 0, 1))
    assert torch.equal(images, before)
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert first.shape == images.shape
    assert 0 <= first.min() < first.max() <= 1
    assert (first - images).abs().mean((1, 2, 3)).min() > 0.02
    assert first.std(0).mean() > 0.005
