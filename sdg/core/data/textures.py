"""Images made from noise: textures for a drawing that has none, and doodles that show nothing.

Images are (B, 3, H, W) in [0, 1]. The bare numbers set their look, and follow from no formula.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import uniform
from sdg.core.data.drawing import blur, flat_colours, line_drawing, positions_in, scale_of

OCTAVES = (3, 6, 12, 24, 48)  # knots along each side


def textured(images: Tensor) -> Tensor:
    """The subject, shaded and filled with one texture, in front of another. Its own dark marks show through."""
    scale, subject = scale_of(images), silhouette(images)
    shading = 1 + uniform(images, -0.6, 0.6) * (2 * blur(subject, uniform(images, 2.7, 6.7) * scale) - 1.5)
    surface = (1.15 * shading * _texture(images, contrast=0.6) ** 0.6).clamp_max(1)
    softened = images.lerp(blur(images, uniform(images, 0.7, 2.7) * scale), uniform(images))
    marks = 1 - (1 - softened) * uniform(images, 0.6, 1)
    return _texture(images, contrast=1).lerp(surface * marks, subject)


def silhouette(images: Tensor) -> Tensor:
    """A mask (B, 1, H, W) of what has marks on all four sides. With no plain background, that is nearly everything."""
    border = torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], 2)
    paper = border.sort(2).values[:, :, border.shape[2] // 2, None, None]
    marks = ((images - paper).abs().amax(1, keepdim=True) > 0.1).float()
    enclosed = torch.ones_like(marks)
    for side in (2, 3):
        before = marks.cumsum(side)
        after = marks.sum(side, keepdim=True) - before + marks
        enclosed *= (before > 0) & (after > 0)
    return blur(enclosed, images.new_full((1, 1, 1, 1), max(0.5, scale_of(images))))


def doodles(like: Tensor) -> Tensor:
    """Patchy blobs on white, drawn as the views are: every other one in lines, and the rest in flat colours."""
    with torch.autocast(like.device.type, enabled=False):
        blobs = _blobs(like)
        is_even = torch.arange(len(like), device=like.device).view(-1, 1, 1, 1) % 2 == 0
        return torch.where(is_even, line_drawing(blobs), flat_colours(blobs))


def _blobs(like: Tensor) -> Tensor:
    patches = (_noise(like, 5, 3, "bicubic") + uniform(like, 0.2, 0.8) * _noise(like, 12, 3, "bicubic")).sigmoid()
    radius = 0.6 + 0.25 * _noise(like, 6, 1, "bicubic")
    return 1 - (1 - patches) * (30 * (radius - positions_in(like).norm(dim=0))).sigmoid()


def _texture(like: Tensor, contrast: float) -> Tensor:
    """Clouds or sharp patches, in light and in colour, about a random mean colour."""

    def normal(channels: int) -> Tensor:
        return torch.randn(len(like), channels, 1, 1, device=like.device)

    smoothness = uniform(like, 0, 0.8)
    clouds = torch.stack([_noise(like, knots, 2) * knots**-smoothness for knots in OCTAVES]).sum(0)
    clouds = clouds / clouds.std((2, 3), keepdim=True)
    light, tint = torch.where(uniform(like) < 0.4, (4 * clouds).tanh(), clouds).split(1, 1)
    mean = 0.7 * normal(1) + 0.4 * normal(3) - 0.2
    return (mean + contrast * uniform(like, 0.2, 1) * (light + 0.4 * normal(3) * tint)).sigmoid()


def _noise(like: Tensor, knots: int, channels: int, mode: str = "bilinear") -> Tensor:
    values = torch.randn(len(like), channels, knots, knots, device=like.device)
    return F.interpolate(values, like.shape[2:], mode=mode, align_corners=True)
