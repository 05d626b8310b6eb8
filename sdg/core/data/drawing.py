"""Redrawing images so that their shapes stay and their textures go. Images are (B, 3, H, W) in [0, 1].

Each image gets its own draws. Call these outside autocast: edges are small differences of blurred values.
The bare numbers set the look of the drawings, and follow from no formula.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import uniform

SIDE = 128  # lengths below are in pixels of an image this size, and scale with the real one
REGIONS = 8
FAINTEST_EDGE = 1e-4  # a squared gradient; below it is only noise


def line_drawing(images: Tensor) -> Tensor:
    """The strongest edges, as thin dark lines on white."""
    scale, pixels = scale_of(images), images.shape[2] * images.shape[3]
    strength = ridges(blur(images, uniform(images, 1.0, 2.5) * scale))
    # The lines have a set total length, however much texture the image has.
    longest = min(pixels, round(9 * SIDE * scale))
    ranked = strength.flatten(1).topk(longest).values
    length = uniform(images, longest / 3, longest - 1).view(-1, 1).long()
    lines = strength > ranked.gather(1, length).clamp_min(FAINTEST_EDGE).view(-1, 1, 1, 1)
    pen = max(1.0, scale)
    ink = (blur(lines.float(), uniform(images, 0.45, 0.9) * pen) * 1.8 * pen).clamp_max(1)
    return (1 - ink * uniform(images, 0.6, 1)).expand_as(images)


def flat_colours(images: Tensor) -> Tensor:
    """A few regions of like colour, each painted flat and brighter or left white, and most often outlined."""
    scale = scale_of(images)
    smooth = blur(images, uniform(images, 1.5, 3.5) * scale)
    # A little of the position keeps the regions in one piece.
    points = torch.cat([smooth, positions_in(images) * uniform(images, 0, 0.15)], 1).flatten(2).mT
    centres = _cluster(points)
    colours = centres[..., :3]
    vivid = colours.mean(2, keepdim=True).lerp(colours, uniform(images, 1, 3)[:, 0]) * uniform(images, 1, 1.6)[:, 0]
    palette = (vivid + uniform(images, 0, 0.25)[:, 0] * torch.randn_like(vivid)).clamp(0, 1)
    palette = torch.where(torch.rand_like(palette[..., :1]) < uniform(images, 0, 0.6)[:, 0], 1.0, palette)
    painted = palette.gather(1, _nearest(points, centres).expand(-1, -1, 3)).mT.reshape(images.shape)
    outlines = torch.where(uniform(images) < 0.85, line_drawing(images)[:, :1], 1.0)
    return blur(painted, uniform(images, 0.4, 0.7) * scale) * outlines


def foreground(images: Tensor) -> Tensor:
    """A rough mask (B, 1, H, W) of the subject: the colours that are commoner in the middle than at the border."""
    small = F.interpolate(images, (32, 32), mode="bilinear", antialias=True)
    radius = positions_in(small).abs().pow(3).sum(0).pow(1 / 3)
    pixels = small.flatten(2).mT
    swatches = pixels[:, torch.randint(pixels.shape[1], (192,), device=images.device)]
    distances = _offset_distances(pixels, swatches) + pixels.square().sum(2, keepdim=True)
    likeness = (distances / -0.01).clamp_min(-30).exp()  # (B, pixels, swatches)
    middle, border = (-(radius / 0.55).square()).exp().flatten(), (radius > 0.85).float().flatten()
    inside, outside = middle / middle.sum() @ likeness, border / border.sum() @ likeness
    odds = (likeness @ (inside / (inside + outside))[..., None]) / likeness.sum(2, keepdim=True)
    odds = blur(odds.view(-1, 1, 32, 32) + (0.72 - radius) / 2, odds.new_full((1, 1, 1, 1), 0.75))
    return ((F.interpolate(odds, images.shape[2:], mode="bilinear") - uniform(images, 0.35, 0.5)) * 30).sigmoid()


def blur(images: Tensor, deviation: Tensor) -> Tensor:
    """A Gaussian of each image's own width in pixels, as two matrix products."""

    def along(length: int) -> Tensor:
        positions = torch.arange(length, device=images.device)
        # The floor keeps the far weights out of the denormal range, in which a CPU is very slow.
        weights = (-0.5 * ((positions[:, None] - positions) / deviation).square()).clamp_min(-20).exp()
        return weights / weights.sum(3, keepdim=True)

    return along(images.shape[2]) @ images.contiguous() @ along(images.shape[3]).mT


def ridges(images: Tensor) -> Tensor:
    """The squared gradient over all channels (B, 1, H, W) where it peaks across the edge, and zero elsewhere."""
    padded = F.pad(images, (1, 1, 1, 1), "replicate")
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).square().sum(1, keepdim=True)
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).square().sum(1, keepdim=True)
    strength = across + down
    around = F.pad(strength, (1, 1, 1, 1))
    beside = around[..., 1:-1, 2:].maximum(around[..., 1:-1, :-2])
    stacked = around[..., 2:, 1:-1].maximum(around[..., :-2, 1:-1])
    return strength * (strength >= torch.where(across > down, beside, stacked))


def scale_of(images: Tensor) -> float:
    return (images.shape[2] * images.shape[3]) ** 0.5 / SIDE


def positions_in(images: Tensor) -> Tensor:
    """(2, H, W), from −1 to 1."""
    axes = [torch.linspace(-1, 1, side, device=images.device) for side in images.shape[2:]]
    return torch.stack(torch.meshgrid(axes, indexing="ij"))


def _cluster(points: Tensor) -> Tensor:
    """Each image's centres, from three rounds of k-means on a sample of its points (B, N, D)."""
    sample = points[:, torch.randint(points.shape[1], (256,), device=points.device)]
    centres = sample[:, :REGIONS]
    for _ in range(3):
        members = (_nearest(sample, centres) == torch.arange(REGIONS, device=points.device)).float().mT
        # The old centre has a small weight, so that a cluster with no members stays where it is.
        centres = (members @ sample + 0.01 * centres) / (members.sum(2, keepdim=True) + 0.01)
    return centres


def _nearest(points: Tensor, centres: Tensor) -> Tensor:
    return _offset_distances(points, centres).min(2, keepdim=True).indices


def _offset_distances(points: Tensor, centres: Tensor) -> Tensor:
    """Squared distances (B, N, K), less each point's own squared length."""
    return torch.baddbmm(centres.square().sum(2)[:, None], points, centres.mT, alpha=-2)
