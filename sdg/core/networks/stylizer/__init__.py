"""The stylization module: random convolutions around learned affine maps (StyDeSty, Eq. 1 and 2)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.batching import fastest_batch_size
from sdg.core.networks.stylizer.collapsed import CollapsedBlock
from sdg.core.networks.stylizer.folded import FoldedBlock, fold, unfold
from sdg.errors import UserError

# Pixels are scaled to about unit variance, so that instance norm's epsilon is as small as it is meant to be.
PIXEL_MEAN, PIXEL_STD = 0.45, 0.225
SMALLEST_WEIGHT_SUM = 1e-2


class Kernels(NamedTuple):
    encoder: Tensor  # (C, 3, k, k). It needs no bias: instance norm would remove it.
    decoder: Tensor  # (C, 3, k, k)
    bias: Tensor  # (3,)


def _random_like(tensor: Tensor, fan_in: int) -> Tensor:
    """PyTorch's default initialisation of a convolution."""
    return torch.empty_like(tensor).uniform_(-1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


class Block(nn.Module):
    """The learned affine map of one block, which is per pixel if it is local, and its fixed kernels."""

    encoder: Tensor
    decoder: Tensor
    bias: Tensor

    def __init__(self, channels: int, side: int, extent: tuple[int, int]) -> None:
        super().__init__()
        self.scale = nn.Parameter(1 + 0.1 * torch.randn(channels, *extent))
        self.shift = nn.Parameter(0.1 * torch.randn(channels, *extent))
        self.fan_in = 3 * side * side
        self.is_wide = channels > 3
        for name, shape in zip(Kernels._fields, [(channels, 3, side, side)] * 2 + [(3,)], strict=True):
            self.register_buffer(name, _random_like(torch.empty(shape), self.fan_in))

    def kernels(self, fresh: bool) -> Kernels:
        fixed = Kernels(self.encoder, self.decoder, self.bias)
        return Kernels(*(_random_like(part, self.fan_in) for part in fixed)) if fresh else fixed


class Stylizer(nn.Module):
    """Restyles images in [0, 1], and blends the result with the original.

    `global_blocks` holds (channels, kernel side) pairs. `colour_dropout` adds a block that is only a 1×1
    convolution, with that much dropout.
    """

    colour: Tensor

    def __init__(
        self,
        size: tuple[int, int],
        local_kernels: Sequence[int],
        global_blocks: Sequence[tuple[int, int]],
        blend: float,
        colour_dropout: float | None = None,
    ) -> None:
        super().__init__()
        if not local_kernels and not global_blocks:
            raise UserError("The stylizer needs a block. Give local_kernels, global_kernels or wide_kernels a side.")
        widest = max([*local_kernels, *(side for _, side in global_blocks)])
        if widest >= min(size):
            raise UserError(f"A stylizer kernel of {widest} px needs larger images than {min(size)} px.")
        self.size, self.blend, self.colour_dropout = size, blend, colour_dropout
        self.blocks = [Block(3, side, (size[0] - side + 1, size[1] - side + 1)) for side in local_kernels]
        self.blocks += [Block(channels, side, (1, 1)) for channels, side in global_blocks]
        self.registered = nn.ModuleList(self.blocks)
        self.register_buffer("colour", _random_like(torch.empty(3, 4), 3))  # a 3×3 matrix beside its bias

    def forward(self, images: Tensor, fresh: bool = True) -> Tensor:
        """With `fresh`, kernels and mixing weights are drawn anew; without, they are fixed and equal."""
        count = len(self.blocks) + (self.colour_dropout is not None)
        weights = images.new_empty(count).normal_() if fresh else images.new_ones(count)
        kernels = [block.kernels(fresh) for block in self.blocks]
        colour = None
        if self.colour_dropout is not None:
            matrix = _random_like(self.colour, 3) if fresh else self.colour
            colour = F.conv2d((images - PIXEL_MEAN) / PIXEL_STD, matrix[:, :3, None, None], matrix[:, 3])
            colour = F.dropout(colour, self.colour_dropout, training=fresh)
        return self.restyle(images, kernels, weights, colour)

    def restyle(
        self, images: Tensor, kernels: Sequence[Kernels], weights: Tensor, colour: Tensor | None = None
    ) -> Tensor:
        total = weights.sum()
        shares = weights / total.abs().clamp_min(SMALLEST_WEIGHT_SUM).copysign(total)
        # A CPU computes tanh(x) faster as 2·sigmoid(2x) − 1. The inner 2 goes into the decoders, and the pixels' scale
        # into the encoders, which saves passes over the images.
        blocks = [
            (CollapsedBlock if block.is_wide else FoldedBlock)(
                encoder / PIXEL_STD, 2 * decoder, 2 * bias, block.scale, block.shift, self.size
            )
            for block, (encoder, decoder, bias) in zip(self.blocks, kernels, strict=True)
        ]
        # On a CPU, a few images at a time stay in the cache from the first convolution to the blend.
        chunk = 2 * fastest_batch_size(self.size, images.device)
        restyled = []
        for start in range(0, len(images), chunk):
            part = images[start : start + chunk]
            mixed = self._mix(part, blocks, shares)
            if colour is not None:
                mixed = mixed + shares[-1] * colour[start : start + chunk].tanh()
            restyled.append(torch.lerp(part, mixed.sigmoid(), self.blend))
        return torch.cat(restyled) if len(restyled) > 1 else restyled[0]

    def _mix(self, images: Tensor, blocks: Sequence[CollapsedBlock | FoldedBlock], shares: Tensor) -> Tensor:
        """The weighted sum of the blocks' outputs, each in the layout that it computes in."""
        # Instance norm removes any constant, and without one the sums keep their precision.
        planes = images.contiguous()
        planes = planes - planes.mean((2, 3), keepdim=True)
        cells = fold(planes)
        total = torch.empty_like(cells).copy_(-shares[: len(blocks)].sum())
        for block, share in zip(blocks, shares, strict=False):
            if isinstance(block, FoldedBlock):
                cells = cells.to(block.dtype)
                total.addcmul_(block(cells).sigmoid(), 2 * share)
        total = unfold(total, *self.size)
        for block, share in zip(blocks, shares, strict=False):
            if isinstance(block, CollapsedBlock):
                total = total.addcmul(block(planes).sigmoid(), 2 * share)
        return total
