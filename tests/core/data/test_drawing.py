import numpy as np
import pytest
import torch
from scipy import ndimage

from sdg.core.data.drawing import blur, flat_colours, foreground, line_drawing
from sdg.core.data.textures import doodles, silhouette, textured


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def discs(side, count=6):
    """A red disc on a noisy green ground, and each pixel's distance from the centre in units of its radius."""
    axis = torch.linspace(-1, 1, side)
    radius = (axis[:, None] ** 2 + axis**2).sqrt() / 0.5
    inside, outside = torch.tensor([[0.9, 0.1, 0.1], [0.1, 0.5, 0.1]]).view(2, 3, 1, 1)
    return torch.where(radius < 1, inside, outside) + 0.002 * torch.rand(count, 3, side, side), radius


def test_blur_is_scipys_gaussian_with_each_images_own_width():
    images, deviations = torch.rand(2, 3, 40, 50), (0.8, 2.0)
    blurred = blur(images, torch.tensor(deviations).view(2, 1, 1, 1))
    for image, result, deviation in zip(images.numpy(), blurred, deviations, strict=True):
        expected = ndimage.gaussian_filter(image, (0, deviation, deviation), truncate=6)
        np.testing.assert_allclose(result[:, 12:-12, 12:-12], expected[:, 12:-12, 12:-12], atol=1e-5)


@pytest.mark.parametrize("side", [32, 128, 224])
def test_lines_follow_the_outline_and_nothing_else(side):
    images, radius = discs(side)
    ink = 1 - line_drawing(images)[:, 0]
    assert ink[:, (radius - 1).abs() > 0.4].max() < 0.02
    assert (ink[:, (radius - 1).abs() < 2 / side].mean(1) > 0.15).all()


def test_flat_colours_remove_texture_and_keep_the_shape():
    images, radius = discs(128, 16)
    painted = flat_colours(images)
    assert painted.diff(dim=3).abs().median() < images.diff(dim=3).abs().median() / 10
    inside, outside = (painted[:, :, part].median(2).values for part in (radius < 0.7, radius > 1.3))
    assert (inside - outside).abs().amax(1).median() > 0.2


def test_the_foreground_is_the_colour_that_the_border_lacks():
    images, radius = discs(64)
    mask = foreground(images)[:, 0]
    assert mask[:, radius < 0.9].min() > 0.9
    assert mask[:, radius > 1.6].max() < 0.1


def test_a_silhouette_is_an_outline_filled_in():
    _, radius = discs(64)
    ring = ((radius - 1).abs() > 0.05).float().expand(2, 3, 64, 64)
    filled = torch.from_numpy(ndimage.binary_fill_holes(ring[0, 0] == 0))
    for paper in (ring, 1 - ring):
        assert ((silhouette(paper)[0, 0] > 0.5) != filled).float().mean() < 0.01


def test_a_textured_outline_has_one_surface_inside_and_another_outside():
    _, radius = discs(64)
    result = textured(((radius - 1).abs() > 0.05).float().expand(40, 3, 64, 64))
    inside, outside = result[:, :, radius < 0.8], result[:, :, radius > 1.2]
    assert min(inside.std(2).median(), outside.std(2).median()) > 0.02
    assert (inside.mean(2) - outside.mean(2)).abs().amax(1).median() > 0.15


def test_doodles_owe_nothing_to_the_images_that_they_stand_for():
    drawn = []
    for like in (torch.zeros(4, 3, 32, 32), torch.rand(4, 3, 32, 32)):
        torch.manual_seed(0)
        drawn.append(doodles(like))
    assert torch.equal(*drawn)
    assert drawn[0].flatten(1).std(1).min() > 0.02


@pytest.mark.parametrize("view", [line_drawing, flat_colours, foreground, textured, doodles])
@pytest.mark.parametrize("size", [(8, 8), (9, 200)])
def test_blank_tiny_and_oblong_images_stay_images(view, size):
    result = view(torch.stack([torch.zeros(3, *size), torch.ones(3, *size), torch.rand(3, *size)]))
    assert result.shape[2:] == size
    assert 0 <= result.min() <= result.max() <= 1 + 1e-6
