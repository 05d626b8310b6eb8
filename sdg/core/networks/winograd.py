"""3×3 convolutions by Winograd's minimal filtering (Lavin and Gray 2016), which torch lacks on a CPU.

A tile of a map and a kernel are read as polynomials, and multiplied at a few points. That takes 36 products for 4×4
outputs, in place of 144. Each change of basis is one matrix product with many tiles.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

SUITS_THE_CPU = torch.backends.cpu.get_cpu_capability() == "AVX2"  # the only kind on which it has been timed
SIDE = 4  # of a tile
POINTS = (0, 1, -1, 0.5, -2)  # and infinity. Small ones round least.
CACHED_VALUES = 2**17  # of the maps that a thread takes at once
FEWEST_PIXELS = 512  # in a batch, that pay for changing the kernel's basis
LEAST_FILL = 0.7  # the share of the tiles that must lie inside the maps


def _at_points(terms: int) -> NDArray[np.floating]:
    """From a polynomial's coefficients to its values."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


# To the 36 points: from a tile of inputs with its border, from a kernel, and from a tile of outputs.
_INPUTS, _KERNEL, _OUTPUTS = (
    np.kron(each, each) for each in (np.linalg.inv(_at_points(SIDE + 2)).T, _at_points(3), _at_points(SIDE))
)


def is_faster(maps: Tensor, convolution: nn.Conv2d) -> bool:
    """Never in 16 bits, where it would round too much."""
    height, width = maps.shape[2:]
    return (
        SUITS_THE_CPU
        and (convolution.kernel_size, convolution.stride) == ((3, 3), (1, 1))
        and (maps.device.type, maps.dtype, torch.is_autocast_enabled("cpu")) == ("cpu", torch.float32, False)
        and len(maps) * height * width >= FEWEST_PIXELS
        and height * width >= LEAST_FILL * SIDE**2 * math.prod(_grid(maps))
    )


def convolve(maps: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same as `F.conv2d(maps, kernel, bias, padding=1)`."""
    result = _Convolve.apply(maps, kernel)
    return result if bias is None else result.add_(bias[:, None, None])


class _Convolve(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(maps: Tensor, kernel: Tensor) -> Tensor:
        weights = (maps.new_tensor(_KERNEL) @ kernel.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, *kernel.shape[:2])
        parts = []
        for part in maps.split(_images_at_once(maps)):
            products = _tiles(part, _INPUTS, border=1) @ weights.mT
            pixels = maps.new_tensor(_OUTPUTS.T) @ products.flatten(1)
            parts.append(pixels.view(SIDE, SIDE, len(part), *_grid(maps), -1).permute(2, 3, 0, 4, 1, 5))
        whole = torch.cat(parts).flatten(3, 4).flatten(1, 2)[:, : maps.shape[2], : maps.shape[3]]
        return whole.contiguous().permute(0, 3, 1, 2).detach()  # no longer a view, so it may be changed in place

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        context.save_for_backward(*inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (maps, kernel), (for_maps, for_kernel) = context.saved_tensors, context.needs_input_grad
        return (
            convolve(gradient, kernel.flip(2, 3).transpose(0, 1)) if for_maps else None,
            _kernel_gradient(maps, gradient) if for_kernel else None,
        )


def _kernel_gradient(maps: Tensor, gradient: Tensor) -> Tensor:
    count = _images_at_once(maps)
    products = (
        _tiles(outputs, _OUTPUTS, border=0).mT @ _tiles(inputs, _INPUTS, border=1)
        for inputs, outputs in zip(maps.split(count), gradient.split(count), strict=True)
    )
    total = reduce(Tensor.add_, products)
    return (maps.new_tensor(_KERNEL.T) @ total.flatten(1)).view(3, 3, *total.shape[1:]).permute(2, 3, 0, 1)


def _tiles(maps: Tensor, basis: NDArray[np.floating], border: int) -> Tensor:
    """(points, tiles, channels)"""
    padding = (border, border + -maps.shape[3] % SIDE, border, border + -maps.shape[2] % SIDE)
    span = SIDE + 2 * border
    tiles = (F.pad(maps, padding) if any(padding) else maps).unfold(2, span, SIDE).unfold(3, span, SIDE)
    pixels = tiles.permute(4, 5, 0, 2, 3, 1).reshape(span * span, -1)
    return (maps.new_tensor(basis) @ pixels).view(len(basis), -1, maps.shape[1])


def _grid(maps: Tensor) -> tuple[int, int]:
    return math.ceil(maps.shape[2] / SIDE), math.ceil(maps.shape[3] / SIDE)


def _images_at_once(maps: Tensor) -> int:
    """Few enough to stay in the cache, but with a tile for each channel, so that reading the kernel costs little."""
    in_cache = CACHED_VALUES * torch.get_num_threads() // math.prod(maps.shape[1:])
    return max(in_cache, math.ceil(maps.shape[1] / math.prod(_grid(maps))))
