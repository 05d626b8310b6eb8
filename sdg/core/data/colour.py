"""Colour operations on a batch in [0, 1], each with one strength per image, shaped (B, 1, 1, 1)."""

import torch
from torch import Tensor


def grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return (red * 0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def with_colours_of(originals: Tensor, changed: Tensor) -> Tensor:
    """The originals' hues and saturations, with the light and shade of the changed images."""
    peak = originals.amax(1, keepdim=True)
    # Never quite black, where a colour would be lost.
    value = (0.25 + 0.75 * grey(changed)).clamp(0, 1)
    return (originals + 0.02) / (peak + 0.02) * value


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return (images * factor).clamp_(0, 1)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    return torch.lerp(grey(images).mean((2, 3), keepdim=True), images, factor).clamp_(0, 1)


def saturation(images: Tensor, factor: Tensor) -> Tensor:
    return torch.lerp(grey(images), images, factor).clamp_(0, 1)


def hue(images: Tensor, turn: Tensor) -> Tensor:
    """Rotate the HSV hue by a fraction of the circle."""
    red, green, blue = images.split(1, dim=1)
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    unit = chroma.clamp_min(1e-12)
    sector = torch.where(
        value == red,
        (green - blue) / unit,
        torch.where(value == green, (blue - red) / unit + 2, (red - green) / unit + 4),
    )
    phases = torch.arange(5, 0, -2, device=images.device).view(3, 1, 1)
    position = sector + 6 * turn + phases
    position -= 6 * (position / 6).floor_()
    return torch.addcmul(value, chroma, position.minimum(4 - position).clamp_(0, 1), value=-1)
