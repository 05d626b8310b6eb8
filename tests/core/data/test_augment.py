import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from sdg.core.data import colour
from sdg.core.data.augment import AugmentSettings, _grid, augment
from sdg.core.data.bank import Batch, ShardedArray
from sdg.core.engine.sampler import Sampler
from tests.support import make_sources


def copies(image, count=64):
    images, rows = image.expand(count, -1, -1, -1), torch.arange(count)
    return Batch(images, images[:, :1].half(), rows, rows)


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "hue"])
def test_colour_operations_equal_torchvisions(name):
    images = torch.rand(4, 3, 9, 7)
    images[0, :, 0] = 0.5  # grey has no hue
    images[:, :, 1:3] = images[:, :, 1:3].round()  # ties between channels
    amounts = [-0.5, -0.1, 0.2, 0.45] if name == "hue" else [0.0, 0.7, 1.2, 1.9]
    expected = [getattr(reference, f"adjust_{name}")(*pair) for pair in zip(images, amounts, strict=True)]
    actual = getattr(colour, name)(images, torch.tensor(amounts).view(4, 1, 1, 1))
    torch.testing.assert_close(actual, torch.stack(expected), atol=1e-5, rtol=0)


def test_each_image_has_its_own_flip():
    image = torch.rand(3, 8, 8)
    results = augment(copies(image), AugmentSettings()).images
    mirrored = sum(torch.equal(result, image.flip(2)) for result in results)
    assert 16 < mirrored < 48
    assert mirrored + sum(torch.equal(result, image) for result in results) == 64


def test_crops_keep_the_asked_share_of_the_area_and_stay_inside():
    steps = (torch.arange(40) + 0.5) / 40
    position = torch.stack([*torch.meshgrid(steps, steps, indexing="ij"), torch.ones(40, 40)])
    crops = augment(copies(position, 200), AugmentSettings(crop=0.5, flip=False)).images
    height, width = 40 * (crops[:, 0, 21, 20] - crops[:, 0, 20, 20]), 40 * (crops[:, 1, 20, 21] - crops[:, 1, 20, 20])
    assert 0.499 < (height * width).min() < 0.53 and 0.97 < (height * width).max() < 1.001
    assert (width / height).min() > 0.749 and (width / height).max() < 1.334
    torch.testing.assert_close(crops[:, 2], torch.ones(200, 40, 40))


def test_the_sampling_grid_equals_torchs_mirrored():
    affine, mirror = torch.randn(4, 2, 3), torch.tensor([True, False, False, True]).view(4, 1, 1, 1)
    plain = torch.nn.functional.affine_grid(affine, [4, 3, 9, 14], align_corners=False)
    torch.testing.assert_close(_grid(affine, None, 9, 14), plain)
    torch.testing.assert_close(_grid(affine, mirror, 9, 14), torch.where(mirror, plain.flip(2), plain))


def test_dense_labels_move_with_their_image():
    batch = copies(torch.rand(3, 16, 24))
    shifted = augment(batch, AugmentSettings(shift=0.25))
    torch.testing.assert_close(shifted.labels, shifted.images[:, :1], atol=1e-3, rtol=0)


def test_batches_hold_training_rows_in_equal_shares_of_each_domain():
    sources = make_sources(domains=3)
    sampler = Sampler(sources, 8, "domains", seed=0)
    rows = np.concatenate([sampler.rows(number) for number in range(300)])
    assert set(rows) == set(sources.train)
    assert np.bincount(sources.bank.domains[rows]).tolist() == [800] * 3


def test_shards_resident_memory_and_prefetch_give_the_same_batches(monkeypatch):
    def three_batches():
        sampler = Sampler(sources, 8, "domains", seed=0)
        return torch.cat([next(sampler).images for _ in range(3)])

    sources = make_sources()
    expected = three_batches()
    sources.bank.images = ShardedArray(np.split(sources.bank.images.shards[0], [7, 30]))
    assert torch.equal(three_batches(), expected)
    monkeypatch.setattr("sdg.core.engine.sampler.PREFETCH_ABOVE_BYTES", 0)
    assert torch.equal(three_batches(), expected)
    sources.bank.images.keep_on(sources.bank.device)
    assert torch.equal(three_batches(), expected)
