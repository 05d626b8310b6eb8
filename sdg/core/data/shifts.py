"""Families of made-up shift, which stand in for a target domain when there is none.

Each takes images (B, 3, H, W) in [0, 1] on the CPU, and draws a strength for each image from its generator.
"""

import io
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Generator, Tensor

from sdg.core.data import colour, drawing
from sdg.core.data.bank import to_float, to_pixels


def blur(images: Tensor, random: Generator) -> Tensor:
    return drawing.blur(images, _draw(images, random, 0.007, 0.02) * max(64, min(images.shape[2:])))


def noise(images: Tensor, random: Generator) -> Tensor:
    return (images + _draw(images, random, 0.04, 0.16) * torch.randn(images.shape, generator=random)).clamp_(0, 1)


def jpeg(images: Tensor, random: Generator) -> Tensor:
    compressed = []
    for pixels, quality in zip(to_pixels(images), _draw(images, random, 6, 21).flatten().tolist(), strict=True):
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG", quality=int(quality))
        compressed.append(np.asarray(Image.open(buffer)))
    return to_float(torch.from_numpy(np.stack(compressed)), pixels.shape[:2])


def recolour(images: Tensor, random: Generator) -> Tensor:
    """Another hue, saturation and white balance."""
    turned = colour.hue(images, _either_way(images, random, 0.05, 0.25))
    gains = 0.7 + 0.3 * torch.rand(len(images), 3, 1, 1, generator=random)
    return colour.saturation(turned, _draw(images, random, 0.3, 1.7)) * gains


def lighting(images: Tensor, random: Generator) -> Tensor:
    """Too much or too little light, falling from one side, with less contrast."""
    y, x = torch.linspace(-1, 1, images.shape[2])[:, None], torch.linspace(-1, 1, images.shape[3])
    slope = y * _draw(images, random, -0.5, 0.5) + x * _draw(images, random, -0.5, 0.5)
    # A gamma and a shadow, since a gain above 1 would erase pale objects.
    lit = images ** (2 ** _either_way(images, random, 0.5, 1.3)) * 2 ** (slope - slope.amax((2, 3), keepdim=True))
    return colour.contrast(lit, _draw(images, random, 0.5, 0.9))


def style(images: Tensor, random: Generator) -> Tensor:
    """A pencil drawing, or the same lines over a few flat colours."""
    radius = _draw(images, random, 0.005, 0.012) * max(128, min(images.shape[2:]))
    smooth = drawing.blur(images, radius)
    lines = (1 - 8 * (colour.grey(smooth) - colour.grey(images)).clamp_min(0)).clamp_min(0)
    paper = torch.where(_draw(images, random, 0, 1) < 0.5, 1.0, (smooth * 3).round() / 3)
    return paper * lines


SHIFTS: dict[str, Callable[[Tensor, Generator], Tensor]] = {
    "blur": blur,
    "noise": noise,
    "jpeg": jpeg,
    "colour": recolour,
    "lighting": lighting,
    "style": style,
}
RESTYLING = ("colour", "lighting", "style")  # the families that a change of style covers


def _draw(images: Tensor, random: Generator, low: float, high: float) -> Tensor:
    return torch.empty(len(images), 1, 1, 1).uniform_(low, high, generator=random)


def _either_way(images: Tensor, random: Generator, low: float, high: float) -> Tensor:
    return _draw(images, random, low, high).copysign(_draw(images, random, -1, 1))
