"""Changes to an image that may or may not keep its label.

Each takes images (B, 3, H, W) in [0, 1] and, for each image, eight numbers in [0, 1] that stand for random draws. They
come from the image's own key, so an image always has the same views and their features can be cached.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data import colour

PLAIN = "plain"


def draws_of(keys: NDArray[np.int64]) -> Tensor:
    """(8, B, 1, 1, 1), from the bytes of each key."""
    octets = np.ascontiguousarray(keys).view(np.uint8).reshape(-1, 8, 1, 1, 1)
    return torch.from_numpy(octets).transpose(0, 1) / 255


def mirroring(images: Tensor, draws: Tensor) -> Tensor:
    return images.flip(3)


def turning(images: Tensor, draws: Tensor) -> Tensor:
    """By an eighth of the circle or more, either way."""
    return _moved(images, angle=math.pi / 4 * (1 + 6 * draws[0]), zoom=torch.ones_like(draws[0]))


def zooming(images: Tensor, draws: Tensor) -> Tensor:
    """In or out, by 1.25 to 1.75 times."""
    zoom = 1.25 + 0.5 * draws[1]
    return _moved(images, angle=torch.zeros_like(zoom), zoom=torch.where(draws[2] < 0.5, zoom, 1 / zoom))


def recolouring(images: Tensor, draws: Tensor) -> Tensor:
    """Any hue, with another saturation and contrast."""
    turned = colour.saturation(colour.hue(images, draws[3] - 0.5), 1.5 * draws[4])
    return colour.contrast(turned, 0.7 + 0.6 * draws[5]) ** (2 ** (draws[6] - 0.5))


VIEWS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mirroring": mirroring,
    "turning": turning,
    "zooming": zooming,
    "recolouring": recolouring,
}


def _moved(images: Tensor, angle: Tensor, zoom: Tensor) -> Tensor:
    cosine, sine = (angle.cos() / zoom).flatten(), (angle.sin() / zoom).flatten()
    zero = torch.zeros_like(sine)
    affine = torch.stack([cosine, -sine, zero, sine, cosine, zero], 1).view(-1, 2, 3)
    grid = F.affine_grid(affine, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)
