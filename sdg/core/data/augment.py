"""Standard augmentation, batched on the device, with its own draw for each image."""

import math
from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data import colour
from sdg.core.data.bank import Batch
from sdg.settings import Fraction, Settings


class AugmentSettings(Settings):
    flip: bool = True
    """Mirror half of the images. Turn it off when labels depend on left and right."""
    recolour: bool = True
    """Let augmentation and restyling change colours. Turn it off when labels depend on colour."""
    crop: float = Field(1.0, gt=0, le=1)
    """Smallest share of the area that a random resized crop keeps; 1 is no crop."""
    shift: Fraction = 0.0
    """Largest random translation, as a share of the side."""
    rotate: float = Field(0.0, ge=0, le=180)
    """Largest random rotation, in degrees."""
    jitter: Fraction = 0.0
    """Strength of random brightness, contrast and saturation."""
    hue: float = Field(0.0, ge=0, le=0.5)
    """Largest random turn of the hue, as a share of the colour circle."""
    greyscale: Fraction = 0.0
    """Share of images that lose their colour."""


def augment(batch: Batch, settings: AugmentSettings) -> Batch:
    """An image and its dense labels get the same draw."""
    images, labels = batch.images, batch.labels
    affine = _draw_affine(images, settings)
    mirror = uniform(images) < 0.5 if settings.flip else None
    draw = torch.rand(5, len(images), 1, 1, 1, device=images.device)
    grid = None if affine is None else _grid(affine, mirror, *images.shape[2:])

    def move(maps: Tensor, mode: str = "bilinear") -> Tensor:
        if grid is not None:
            # A crop never leaves the image; what a shift or a rotation uncovers is black, or unlabelled.
            outside = "zeros" if settings.shift or settings.rotate else "border"
            return F.grid_sample(maps, grid, mode, outside, align_corners=False)
        return maps if mirror is None else torch.where(mirror, maps.flip(3), maps)

    return replace(
        batch,
        images=_recolour(move(images), draw, settings),
        labels=move(labels.float(), "nearest") if labels.ndim == 4 else labels,
    )


def uniform(images: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """One draw per image, shaped to broadcast over it."""
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high)


def beta(concentration: float, count: int, device: torch.device) -> Tensor:
    """Draws from a symmetric Beta distribution."""
    both = torch.full((count,), concentration, device=device)
    return torch.distributions.Beta(both, both, validate_args=False).sample()


def boxes(images: Tensor, height: Tensor | int, width: Tensor | int) -> Tensor:
    """For each image, the mask (B, 1, H, W) of a box with a random centre, clipped at the borders."""

    def span(length: int, extent: Tensor | int) -> Tensor:
        offsets = torch.arange(length, device=images.device) - uniform(images, 0, length)
        return (offsets >= -extent / 2) & (offsets < extent / 2)

    return span(images.shape[2], height).mT & span(images.shape[3], width)


def _draw_affine(images: Tensor, settings: AugmentSettings) -> Tensor | None:
    """(B, 2, 3): from a position in the result to its position in the image, both between −1 and 1."""
    if settings.crop == 1 and not settings.shift and not settings.rotate:
        return None
    count, _, height, width = images.shape
    area, aspect, angle, *offsets = torch.rand(7, count, device=images.device) * 2 - 1
    area = settings.crop + (1 - settings.crop) * (area + 1) / 2
    # Aspect ratios from 3/4 to 4/3, as far as a box of this area still fits.
    aspect = (aspect * (-area.log()).clamp_max(math.log(4 / 3))).exp()
    wide, tall = (area * aspect).sqrt(), (area / aspect).sqrt()
    x = offsets[0] * (1 - wide) + (offsets[1] * settings.shift * width).round() * 2 / width
    y = offsets[2] * (1 - tall) + (offsets[3] * settings.shift * height).round() * 2 / height
    angle = angle * math.radians(settings.rotate)
    cos, sin = angle.cos(), angle.sin()
    theta = [wide * cos, -tall * sin * height / width, x, wide * sin * width / height, tall * cos, y]
    return torch.stack(theta, dim=1).view(count, 2, 3)


def _grid(affine: Tensor, mirror: Tensor | None, height: int, width: int) -> Tensor:
    """`F.affine_grid` as a sum of a row and a column, which is many times faster and mirrors for free."""
    rows, columns = ((2 * torch.arange(side, device=affine.device) + 1) / side - 1 for side in (height, width))
    across, down, offset = affine[..., None, None].unbind(2)
    across = across if mirror is None else torch.where(mirror, -across, across)
    return (across * columns + (down * rows[:, None] + offset)).permute(0, 2, 3, 1)


def _recolour(images: Tensor, draw: Tensor, settings: AugmentSettings) -> Tensor:
    signed = draw * 2 - 1
    if settings.jitter:
        for adjust, amount in zip((colour.brightness, colour.contrast, colour.saturation), signed, strict=False):
            images = adjust(images, 1 + settings.jitter * amount)
    if settings.hue and settings.recolour:
        images = colour.hue(images, settings.hue * signed[3])
    if settings.greyscale and settings.recolour:
        images = torch.where(draw[4] < settings.greyscale, colour.grey(images), images)
    return images
