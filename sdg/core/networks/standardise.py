"""Instance norm from whole-tensor operations. On channels-last maps, torch's own is several times slower."""

from typing import Any

import torch
from torch import Tensor

from sdg.core.precision import widened

EPSILON = 1e-5


def standardise(maps: Tensor, positions: tuple[int, ...] = (2, 3)) -> Tensor:
    """Zero mean and unit variance over `positions`."""
    return _Standardise.apply(widened(maps), positions).to(maps.dtype)


def _mean(maps: Tensor, positions: tuple[int, ...]) -> Tensor:
    # A sum accumulates in fp32 by itself, where `mean` would first copy bf16 maps.
    total = maps.sum(positions, keepdim=True)
    return total * (total.numel() / maps.numel())


class _Standardise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, positions: tuple[int, ...]) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            result = maps + -_mean(maps, positions)
            gain = (_mean(result * result, positions) + EPSILON).rsqrt()
            result *= gain
        context.positions = positions
        context.save_for_backward(result, gain)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result, gain = context.saved_tensors
        along = result * -_mean(result * gradient, context.positions)
        return along.add_(gradient).add_(-_mean(gradient, context.positions)).mul_(gain), None
