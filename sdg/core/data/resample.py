"""The decoder's resizing as tensor operations, for an exported graph that takes images of any size.

Bilinear resampling is a matrix on each side of the image. Sizes are held in tensors, so none is fixed by tracing.
"""

import torch
from torch import Tensor

PADDING = 128


def resample(images: Tensor, size: tuple[int, int], fit: str = "stretch", whole_levels: bool = True) -> Tensor:
    """Floats (B, 3, H, W) in [0, 255] as (B, 3, *size), rounded after each side as Pillow does if `whole_levels`."""
    # The far edge of every row and column. The last of each is the image's height or width.
    rows, columns = (torch.ones_like(line).cumsum(0) for line in (images[0, 0, :, 0], images[0, 0, 0, :]))
    have, want = torch.stack([rows[-1], columns[-1]]), images.new_tensor(size)
    read, written = have, want
    if fit == "crop":
        read = want * (have / want).amin(0)
    elif fit == "pad":
        written = (have * want.flip(0) / have.flip(0)).round().minimum(want).clamp_min(1)
    down, across = (
        _weights(edges, size[axis], read[axis], written[axis]) for axis, edges in enumerate((rows, columns))
    )

    def rounded(levels: Tensor) -> Tensor:
        return (levels + 0.5).floor() if whole_levels else levels  # halves go up, which `round` would not do

    return rounded(down @ rounded((images - PADDING) @ across.T)) + PADDING


def _weights(edges: Tensor, length: int, read: Tensor, written: Tensor) -> Tensor:
    """(length, len(edges)): the middle `read` pixels of a line become the middle `written`, and the rest are zero."""
    step = read / written
    positions = torch.arange(length) + 0.5 - ((length - written) / 2).round()
    centres = (edges[-1] - read) / 2 + positions * step
    weights = (1 - (edges - 0.5 - centres[:, None]).abs() / step.clamp_min(1)).clamp_min(0)
    inside = (positions > 0) & (positions < written)
    return weights / weights.sum(1, keepdim=True).clamp_min(1e-6) * inside[:, None]
