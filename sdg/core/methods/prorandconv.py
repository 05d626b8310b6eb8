from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.bank import Batch
from sdg.core.data.shifts import RESTYLING
from sdg.core.engine import processes
from sdg.core.method import SMALL_IMAGE, Method, MethodSettings

SMOOTHNESS = 10  # the offsets' power spectrum falls with this power of the frequency


class ProRandConvSettings(MethodSettings):
    repeats: int = Field(10, gt=0)
    """The most times that a batch goes through its random block."""
    distortion: float = Field(0.5, ge=0)
    """Largest deviation of the kernel taps' offsets, in pixels. Below 64 px the default is 0.2."""
    contrast: float = Field(0.5, gt=0)
    """Deviation of the random scale and shift of each channel."""


class ProRandConv(Method):
    """Applies one small, deformable random convolution over and over (Choi et al. 2023)."""

    Settings = ProRandConvSettings
    settings: ProRandConvSettings
    splittable = True
    trains_on = RESTYLING

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        return {"distortion": 0.2} if min(size) < SMALL_IMAGE else {}

    def loss(self, batch: Batch) -> Tensor:
        return self.task.loss(self.network(self.inputs(batch)), batch.labels.repeat(2))

    def inputs(self, batch: Batch) -> Tensor:
        return torch.cat([self.filtered(batch.images), batch.images])

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return [("filtered", self.filtered(batch.images)) for _ in range(4)]

    @processes.same_draws()
    def filtered(self, images: Tensor) -> Tensor:
        settings, device = self.settings, images.device
        with torch.autocast(device.type, enabled=False):
            kernel = _windowed_kernel(device)
            # One field for each of the 9 taps and 2 directions.
            offsets = _smooth_fields(18, images) * settings.distortion * torch.rand((), device=device)
            taps = tap_positions(offsets.unflatten(0, (9, 2)))
            scale, shift = settings.contrast * torch.randn(2, 3, device=device)
            changed = 2 * images - 1
            for _ in range(int(torch.randint(settings.repeats, ())) + 1):
                changed = F.instance_norm(deformed_convolution(changed, kernel, taps), weight=scale, bias=shift).tanh()
        return self.restyled(images, (changed + 1) / 2)


def tap_positions(offsets: Tensor) -> Tensor:
    """The `grid_sample` grid (9, H, W, 2) of a 3×3 kernel's taps, moved by (9, 2, H, W) pixels down and right."""
    height, width = offsets.shape[2:]
    tap, rows, columns = (torch.arange(length, device=offsets.device) for length in (9, height, width))
    y = offsets[:, 0] + rows[:, None] + (tap // 3 - 1)[:, None, None]
    x = offsets[:, 1] + columns + (tap % 3 - 1)[:, None, None]
    return torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], dim=-1)


def deformed_convolution(images: Tensor, kernel: Tensor, taps: Tensor) -> Tensor:
    """The images share their offsets, so the whole batch is sampled as the channels of one image."""
    planes = images.reshape(1, -1, *images.shape[2:])
    sampled = F.grid_sample(planes, taps.flatten(0, 1)[None], align_corners=False)
    return (kernel.flatten(1) @ sampled.view(len(images), 27, -1)).view(images.shape)


def _windowed_kernel(device: torch.device) -> Tensor:
    squares = torch.arange(-1, 2, device=device).square()
    width = torch.rand((), device=device).clamp_min(0.01)
    # 27 is the fan-in: 3 channels of 3×3 taps.
    return torch.randn(3, 3, 3, 3, device=device) / 27**0.5 * (-(squares[:, None] + squares) / (2 * width**2)).exp()


def _smooth_fields(count: int, images: Tensor) -> Tensor:
    """Gaussian random fields of the images' size, with zero mean and unit deviation."""
    (height, width), device = images.shape[2:], images.device
    squared = torch.fft.fftfreq(height, device=device)[:, None] ** 2 + torch.fft.rfftfreq(width, device=device) ** 2
    amplitude = (squared ** (-SMOOTHNESS / 4)).where(squared > 0, 0)
    spectrum = torch.fft.rfft2(torch.randn(count, height, width, device=device))
    fields = torch.fft.irfft2(spectrum * amplitude / amplitude.max(), (height, width))
    return fields / fields.std((1, 2), keepdim=True)
