"""3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray 2016): a quarter of the multiplications, in fp32.

On a CPU, oneDNN's direct convolution already keeps the multipliers full, so only fewer of them can save time.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

TILE, WINDOW = 4, 6  # sides: a tile of the output, and the input that it depends on
POINTS = WINDOW**2
# Below these, the transforms or the reading of four times the weights cost more than is saved.
FEWEST_CHANNELS, FEWEST_TILES = 128, 16
_POINTWISE = [0, 0], [1, 1], [1, 1], POINTS  # padding, stride, dilation and groups

_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # in 24ths
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def is_worth_it(maps: Tensor) -> bool:
    count, channels, height, width = maps.shape
    tiles = math.ceil(height / TILE) * math.ceil(width / TILE)
    mostly_inside = 3 * height * width >= 2 * tiles * TILE**2
    return channels >= FEWEST_CHANNELS and count * tiles >= FEWEST_TILES and mostly_inside


class Winograd:
    """Convolves with one weight, at stride 1 and with padding 1."""

    def __init__(self, weight: Tensor) -> None:
        lines = (weight.new_tensor(rows) for rows in (_INPUT, _KERNEL, _OUTPUT))
        self.into, kernel, self.back = (torch.kron(line, line) for line in lines)
        # The channels are mixed apart at each point, which is a grouped 1×1 convolution.
        points = (kernel / 24**2 @ weight.reshape(-1, 9).T).view(-1, weight.shape[1], 1, 1)
        example = 1, POINTS * weight.shape[1], FEWEST_TILES, 1
        self.weight = torch.ops.mkldnn._reorder_convolution_weight(points, *_POINTWISE, example)

    def __call__(self, maps: Tensor) -> Tensor:
        count, channels, height, width = maps.shape
        padded = F.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1 + -width % TILE, 1, 1 + -height % TILE))
        windows = padded.unfold(1, WINDOW, TILE).unfold(2, WINDOW, TILE).movedim(3, -1)
        down, across = windows.shape[1:3]
        tiles = count * down * across
        points = torch.bmm(self.into.expand(tiles, -1, -1), windows.reshape(tiles, POINTS, channels))
        mixed = torch.ops.mkldnn._convolution_pointwise(
            points.view(1, tiles, 1, -1).permute(0, 3, 1, 2), self.weight, None, *_POINTWISE, "none", [], ""
        )
        result = torch.bmm(self.back.expand(tiles, -1, -1), mixed.permute(0, 2, 3, 1).reshape(tiles, POINTS, -1))
        result = result.view(count, down, across, TILE, TILE, -1).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return result[:, :height, :width].contiguous().permute(0, 3, 1, 2)
