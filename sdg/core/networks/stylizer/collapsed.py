"""A wide global block, computed without its wide activation.

Between the two convolutions there is only a per-image, per-channel affine map. So the block is one linear map
of each k×k patch, and the statistics it needs follow from the covariance of the patches. Taken over all the
patches of the image wrapped into a torus, both are products of spectra. The few patches that cross the seam are
then taken out again, which keeps the border exact.
"""

import math

import torch
from torch import Tensor

from sdg.core.networks.instance_norm import inverse_deviation


class CollapsedBlock:
    def __init__(
        self, encoder: Tensor, decoder: Tensor, bias: Tensor, scale: Tensor, shift: Tensor, size: tuple[int, int]
    ) -> None:
        self.encoder, self.decoder = encoder.flatten(1), decoder.flatten(1)  # (C, 3k²)
        self.bias, self.scale, self.shift, self.size = bias, scale.flatten(), shift.flatten(), size
        (height, width), side, device = size, encoder.shape[2], encoder.device
        self.count = (height - side + 1) * (width - side + 1)
        rows, columns, taps = (torch.arange(length, device=device) for length in (height, width, side))

        def patches_at(tops: Tensor, lefts: Tensor) -> Tensor:
            y, x = (taps[:, None] + tops) % height, (taps[:, None] + lefts) % width
            return (y[:, None, :, None] * width + x[None, :, None, :]).flatten(2)

        # (k·k·P,) the pixel under each tap of the P patches that cross the seam.
        seam = [patches_at(rows[1 - side :], columns), patches_at(rows[: 1 - side], columns[1 - side :])]
        self.seam = torch.cat(seam, dim=2).flatten()

        def waves(frequencies: Tensor, period: int) -> Tensor:
            lags = torch.arange(1 - side, side, device=device, dtype=encoder.dtype)
            return torch.exp(2j * math.pi * (lags[:, None] * frequencies % period) / period)

        # (2k−1, frequencies): Fourier transforms between spectra and the lags that two taps can be apart.
        half = columns[: width // 2 + 1]
        self.row_waves, self.column_waves = waves(rows, height), waves(half, width)
        self.mirrored = (2 - (2 * half % width == 0).int()) / (height * width)  # columns that rfft leaves out
        # (k, k, 2k−1): which lag leads from one tap to another.
        lag = taps[None, :] - taps[:, None] + side - 1
        self.lag = (lag[:, :, None] == torch.arange(2 * side - 1, device=device)).to(encoder.dtype)

    def __call__(self, images: Tensor) -> Tensor:
        """`images` must be contiguous, with zero mean in each channel."""
        with torch.autocast(images.device.type, enabled=False):
            spectrum = torch.fft.rfft2(images)
            seam = images.flatten(0, 1).flatten(1).index_select(1, self.seam)
            seam = seam.view(len(images), self.encoder.shape[1], -1)  # (B, 3k², P)

            moments = (self._torus_moments(spectrum) - seam @ seam.mT) / self.count
            mean = -seam.sum(2) @ self.encoder.T / self.count  # over the torus the sum is zero
            variance = ((self.encoder @ moments) * self.encoder).sum(2) - mean * mean
            gain = self.scale * inverse_deviation(variance.clamp_min(0))
            patch_map = self.decoder.T @ (gain[:, :, None] * self.encoder)  # (B, 3k², 3k²)
            patch_offset = (self.shift - gain * mean) @ self.decoder  # (B, 3k²)

            result = self._map_torus(spectrum, patch_map).flatten(2)
            result = result + (patch_offset.unflatten(1, (3, -1)).sum(2) + self.bias)[:, :, None]
            undone = torch.baddbmm(-patch_offset[:, :, None], -patch_map, seam).view(len(images), 3, -1)
            return result.scatter_add_(2, self.seam.expand_as(undone), undone).unflatten(2, self.size)

    def _torus_moments(self, spectrum: Tensor) -> Tensor:
        cross = spectrum.conj().resolve_conj()[:, :, None] * spectrum[:, None]
        correlation = (self.row_waves @ (cross @ (self.column_waves * self.mirrored).T)).real
        moments = torch.einsum("bcdyx,iky,jlx->bcijdkl", correlation, self.lag, self.lag)
        return moments.flatten(4).flatten(1, 3)

    def _map_torus(self, spectrum: Tensor, patch_map: Tensor) -> Tensor:
        side = len(self.lag)
        taps = patch_map.view(-1, 3, side, side, 3, side, side)
        kernel = torch.einsum("bcijdkl,iky,jlx->bcdyx", taps, self.lag, self.lag)
        response = (self.row_waves.T @ kernel.to(spectrum.dtype)) @ self.column_waves
        mixed = response[:, :, 0] * spectrum[:, None, 0]
        for channel in (1, 2):
            mixed.addcmul_(response[:, :, channel], spectrum[:, None, channel])
        return torch.fft.irfft2(mixed, self.size)
