"""Colour operations on a batch in [0, 1], each with one strength per image, shaped (B, 1, 1, 1)."""

import torch
from torch import Tensor


def grey(images: Tensor) -> Tensor:
    """Luma, with the weights of ITU-R BT.601."""
    red, green, blue = images.split(1, dim=1)
    return (red * 0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def with_colours_of(originals: Tensor, changed: Tensor) -> Tensor:
    """The originals' hues and saturations, with the light and shade of the changed images."""
    peak = originals.amax(1, keepdim=True)
    # The value stays above 0.25, since black has no colour. The 0.02 below keeps a black original from giving 0 / 0.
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
    value, least = red.maximum(green).maximum(blue), red.minimum(green).minimum(blue)
    chroma = value - least
    # Sixths of the circle between the hue and red, either way round. Written without `where`, which is slow on CPUs.
    sixths = ((green - least) + (blue - least) + (value - red)) / chroma.clamp_min(1e-12)
    # The new hue less each channel's own, in turns. Adding 2 keeps it positive, as `frac` needs.
    own = torch.arange(3, device=images.device).view(3, 1, 1) / 3
    offset = (2 + turn - own).add(sixths.copysign(green - blue), alpha=1 / 6).frac_()
    # A channel is full within a sixth of its own hue, and least from two sixths away.
    return torch.addcmul(least, chroma, offset.sub_(0.5).abs_().mul_(6).sub_(1).clamp_(0, 1))
