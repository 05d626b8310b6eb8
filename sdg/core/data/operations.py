"""The operations of AutoAugment and its kin, on a batch in [0, 1], each with one strength per image.

Strengths are shaped (B, 1, 1, 1). Brightness, contrast and saturation are in `colour`. Nothing here uses a
matrix product or a convolution, so the results keep their precision under autocast.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data import colour

LEVELS = 256
# Each operation of AutoAugment's ImageNet policy, from the images, a strength in [0, 1] and a random sign.
OPERATIONS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "ShearX": lambda images, strength, sign: shear_x(images, 0.3 * sign * strength),
    "Rotate": lambda images, strength, sign: rotate(images, 30 * sign * strength),
    "Color": lambda images, strength, sign: colour.saturation(images, 1 + 0.9 * sign * strength),
    "Contrast": lambda images, strength, sign: colour.contrast(images, 1 + 0.9 * sign * strength),
    "Sharpness": lambda images, strength, sign: sharpness(images, 1 + 0.9 * sign * strength),
    "Posterize": lambda images, strength, sign: posterise(images, 8 - (4 * strength).round()),
    "Solarize": lambda images, strength, sign: solarise(images, 1 - strength),
    "AutoContrast": lambda images, strength, sign: autocontrast(images),
    "Equalize": lambda images, strength, sign: equalise(images),
    "Invert": lambda images, strength, sign: invert(images),
}


def shear_x(images: Tensor, slope: Tensor) -> Tensor:
    x, y = _positions(images)
    return _sample(images, x + slope * y, y)


def shear_y(images: Tensor, slope: Tensor) -> Tensor:
    x, y = _positions(images)
    return _sample(images, x, y + slope * x)


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Anticlockwise."""
    x, y = _positions(images)
    angle = degrees * (torch.pi / 180)
    return _sample(images, angle.cos() * x - angle.sin() * y, angle.sin() * x + angle.cos() * y)


def flip(images: Tensor) -> Tensor:
    return images.flip(3)


def invert(images: Tensor) -> Tensor:
    return 1 - images


def solarise(images: Tensor, threshold: Tensor) -> Tensor:
    """Invert the values from the threshold upwards."""
    return torch.where(images >= threshold, 1 - images, images)


def solarise_add(images: Tensor, amount: Tensor) -> Tensor:
    """Brighten, then invert the upper half of the range."""
    brighter = (images + amount).clamp(0, 1)
    return brighter.minimum(1 - brighter)


def posterise(images: Tensor, bits: Tensor) -> Tensor:
    steps = 2.0**bits
    return (images * steps).floor().minimum(steps - 1) / steps


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """0 blurs and 2 sharpens. The outermost pixels stay as they are."""
    inner = images[:, :, 1:-1, 1:-1]
    # Pillow's blur weighs the centre 5 and its eight neighbours 1, so it gives (9 · mean + 4 · centre) / 13.
    blurring = (F.avg_pool2d(images, 3, stride=1) - inner) * (9 / 13)
    return (images + (1 - factor) * F.pad(blurring, (1, 1, 1, 1))).clamp(0, 1)


def autocontrast(images: Tensor, cutoff: Tensor | float = 0.0) -> Tensor:
    """Stretch each channel over [0, 1], ignoring the share `cutoff` of its pixels at each end."""
    pixels = images.shape[2] * images.shape[3]
    counted = _histogram(_levels(images)).cumsum(2)[:, :, None]
    ignored = (images.new_ones(()) * cutoff * pixels).floor()
    low = (counted <= ignored).sum(3, keepdim=True) / (LEVELS - 1)
    high = (counted < pixels - ignored).sum(3, keepdim=True) / (LEVELS - 1)
    return torch.where(high > low, ((images - low) / (high - low).clamp_min(1e-6)).clamp(0, 1), images)


def equalise(images: Tensor) -> Tensor:
    """Flatten each channel's histogram, by Pillow's rule."""
    levels = _levels(images)
    histogram = _histogram(levels)
    darker = histogram.cumsum(2) - histogram
    step = (darker.gather(2, levels.amax(2, keepdim=True)) / (LEVELS - 1)).floor()
    table = ((darker + (step / 2).floor()) / step.clamp_min(1)).floor().clamp_max(LEVELS - 1) / (LEVELS - 1)
    return torch.where(step[..., None] > 0, table.gather(2, levels).reshape(images.shape), images)


def gaussian_noise(images: Tensor, deviation: Tensor, noise: Tensor | None = None) -> Tensor:
    """`noise` is standard normal, and drawn afresh unless it is given."""
    return (images + deviation * (torch.randn_like(images) if noise is None else noise)).clamp(0, 1)


def salt_noise(images: Tensor, share: Tensor, noise: Tensor | None = None) -> Tensor:
    """Turn a share of the pixels white or black. `noise` is as for `gaussian_noise`."""
    draw = torch.randn_like(images[:, :1]) if noise is None else noise[:, :1]
    # erf(|z| / √2) is uniform on [0, 1] for a standard normal z.
    return torch.where((draw.abs() / 2**0.5).erf() > 1 - share, (draw > 0).to(images.dtype), images)


def _positions(images: Tensor) -> tuple[Tensor, Tensor]:
    """The columns (W,) and rows (H, 1), in pixels from the centre."""
    y, x = (torch.arange(side, device=images.device) - (side - 1) / 2 for side in images.shape[2:])
    return x, y[:, None]


def _sample(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Each pixel from the given position. What lies outside the image is black."""
    height, width = images.shape[2:]
    grid = torch.stack(torch.broadcast_tensors(x * (2 / width), y * (2 / height)), dim=-1)
    return F.grid_sample(images, grid[:, 0], align_corners=False)


def _levels(images: Tensor) -> Tensor:
    return (images.flatten(2) * (LEVELS - 1)).round().clamp(0, LEVELS - 1).long()


def _histogram(levels: Tensor) -> Tensor:
    ones = torch.ones_like(levels, dtype=torch.float32)
    return ones.new_zeros(*levels.shape[:2], LEVELS).scatter_add(2, levels, ones)
