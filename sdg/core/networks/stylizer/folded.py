"""Convolutions on 3-channel images, computed on 4×4 cells.

Three channels fill little of a vector unit or a tensor core. Folding each 4×4 cell into 48 channels turns a
k×k convolution into a small dense one that gives the same numbers at the speed of an ordinary layer.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.core.networks.instance_norm import inverse_deviation
from sdg.core.precision import widened

CELL = 4


def fold(maps: Tensor) -> Tensor:
    """(B, C, H, W), padded with zeros to whole cells, as channels-last (B, 16C, H/4, W/4)."""
    padding = (0, -maps.shape[3] % CELL, 0, -maps.shape[2] % CELL)
    cells = (F.pad(maps, padding) if any(padding) else maps).unflatten(3, (-1, CELL)).unflatten(2, (-1, CELL))
    return cells.permute(0, 2, 4, 3, 5, 1).flatten(3).permute(0, 3, 1, 2)


def unfold(cells: Tensor, height: int, width: int) -> Tensor:
    pixels = cells.unflatten(1, (CELL, CELL, -1)).permute(0, 4, 1, 5, 2, 3).flatten(3, 4).flatten(1, 2)
    return pixels.permute(0, 3, 1, 2)[:, :, :height, :width]


def fold_kernel(kernel: Tensor) -> Tensor:
    """(O, I, k, k) as the kernel that does the same to folded maps."""
    outputs, _, side, _ = kernel.shape
    span = -(-(side + CELL - 1) // CELL) * CELL
    # The pixel at (y, x) of an output cell sees the kernel moved by (y, x).
    padded = F.pad(kernel, (CELL - 1, span - side) * 2)
    moved = padded.unfold(2, span, 1).unfold(3, span, 1).flip(2, 3).permute(2, 3, 0, 1, 4, 5)
    return fold(moved.reshape(CELL * CELL * outputs, -1, span, span))


class FoldedBlock:
    """Convolution, instance norm, affine map and transposed convolution, for one draw of the kernels."""

    def __init__(
        self, encoder: Tensor, decoder: Tensor, bias: Tensor, scale: Tensor, shift: Tensor, size: tuple[int, int]
    ) -> None:
        channels, _, side, _ = encoder.shape
        valid = encoder.new_ones(1, channels, size[0] - side + 1, size[1] - side + 1)
        self.count = valid[0, 0].numel()
        kind = encoder.device.type
        self.dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else encoder.dtype
        # Zeros beyond the valid positions keep the cells' padding out of the statistics and the result.
        self.valid, self.scale, self.shift = (fold(valid * maps).to(self.dtype) for maps in (1, scale, shift))
        self.fills_its_cells = all(length % CELL == 0 for length in valid.shape[2:])
        self.encoder = fold_kernel(encoder).to(self.dtype)
        # A transposed convolution is a padded one with the kernel mirrored, which libraries run faster.
        mirrored = fold_kernel(decoder).transpose(0, 1).flip(2, 3)
        self.decoder = mirrored.to(self.dtype, memory_format=torch.channels_last)
        self.bias = bias.repeat(CELL * CELL).to(self.dtype)

    def __call__(self, cells: Tensor) -> Tensor:
        reach = self.encoder.shape[2] - 1
        height, width = cells.shape[2:]
        padding = (0, self.valid.shape[3] + reach - width, 0, self.valid.shape[2] + reach - height)
        features = F.conv2d(F.pad(cells, padding) if any(padding) else cells, self.encoder)
        if not self.fills_its_cells:
            features *= self.valid
        # The image is centred, so the mean is small and the variance loses nothing to the subtraction.
        wide = widened(features)
        mean, square = self._mean(wide.sum((2, 3))), self._mean(torch.linalg.vector_norm(wide, dim=(2, 3)).square())
        gain = inverse_deviation((square - mean * mean).clamp_min(0))
        standard = torch.addcmul((-mean * gain).to(self.dtype), features, gain.to(self.dtype))
        styled = torch.addcmul(self.shift, standard, self.scale)
        return F.conv2d(styled, self.decoder, self.bias, padding=reach)[:, :, :height, :width]

    def _mean(self, sums: Tensor) -> Tensor:
        """From the sums of the folded channels, each unfolded one's mean, repeated for the 16 pixels of a cell."""
        sums = sums.to(torch.promote_types(self.dtype, torch.float32))
        means = sums.unflatten(1, (CELL * CELL, -1)).sum(1) / self.count
        return means.repeat(1, CELL * CELL)[:, :, None, None]
