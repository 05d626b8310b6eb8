"""The decoder's resizing as tensor operations, for an exported graph that takes images of any size.

Bilinear resampling is a matrix on each side of the image. Sizes are held in tensors, so none is fixed by tracing.
Sizes and positions stay integers, since a runtime may compute floats in bf16, which cannot count past 256.
"""

import torch
from torch import Tensor

PADDING = 128


def resample(images: Tensor, size: tuple[int, int], fit: str = "stretch", whole_levels: bool = True) -> Tensor:
    """Floats (B, 3, H, W) in [0, 255] as (B, 3, *size), rounded after each side as Pillow does if `whole_levels`."""
    rows, columns = torch.arange(images.shape[2]), torch.arange(images.shape[3])
    have, want = torch.stack([rows[-1], columns[-1]]) + 1, torch.tensor(size)
    # On each axis, `covered` pixels of the result show the image, and `read` pixels become `written` ones.
    covered = want
    if fit == "pad":
        covered = _rounded_ratio(have * want.flip(0), have.flip(0)).minimum(want).clamp_min(1)
    read, written = have, covered
    if fit == "crop":  # both axes take the scale of the one that is shown whole
        is_whole = have * want.flip(0) <= have.flip(0) * want
        read, written = have.where(is_whole, have.flip(0)), want.where(is_whole, want.flip(0))
    down, across = (
        _weights(pixels, size[axis], covered[axis], read[axis], written[axis], images.dtype)
        for axis, pixels in enumerate((rows, columns))
    )

    def rounded(levels: Tensor) -> Tensor:
        return (levels + 0.5).floor() if whole_levels else levels  # halves go up, which `round` would not do

    return rounded(down @ rounded((images - PADDING) @ across.T)) + PADDING


def _weights(pixels: Tensor, length: int, covered: Tensor, read: Tensor, written: Tensor, dtype: torch.dtype) -> Tensor:
    """(length, len(pixels)), in which all but the middle `covered` rows are zero."""
    positions = torch.arange(length) - _rounded_ratio(length - covered, torch.tensor(2))
    # Each centre's offset from the middle of its line, in a unit of which a pixel of the image has 2 × `written`.
    sources, targets = (2 * pixels - pixels[-1]) * written, (2 * positions + 1 - covered) * read
    reach = 2 * read.maximum(written)
    weights = (reach - (sources - targets[:, None]).abs()).clamp_min(0).to(dtype) / reach.to(dtype)
    inside = (positions >= 0) & (positions < covered)
    return weights / weights.sum(1, keepdim=True).clamp_min(1e-3) * inside[:, None]


def _rounded_ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Halves go to the even number, as with Python's `round`."""
    whole = numerator // denominator
    return whole + (2 * (numerator - whole * denominator) + whole % 2 > denominator)
