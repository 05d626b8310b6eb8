"""Prepared images as one indexable whole, on the device or behind a memory map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.batching import free_memory, inference_batch_size

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    images: Tensor  # (B, 3, H, W) in [0, 1]
    labels: Tensor  # (B,) class numbers, or (B, 1, H, W) for a dense task
    domains: Tensor  # (B,) each image's index among the source domains
    rows: Tensor  # (B,) each image's row in the bank

    def __len__(self) -> int:
        return len(self.images)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.images, self.labels, self.domains, self.rows


class Translation(Protocol):
    """Each image of a bank, redrawn in the style of another domain."""

    def take(self, rows: Rows, device: torch.device) -> Tensor: ...


class ShardedArray:
    """One value per image, kept in shards that are read as if they were a single array."""

    def __init__(self, shards: Sequence[NDArray[Any]]) -> None:
        self.shards = shards
        self.starts = np.cumsum([0, *map(len, shards)])
        self.nbytes = sum(shard.nbytes for shard in shards)
        self.resident: Tensor | None = None

    def keep_on(self, device: torch.device) -> None:
        first = torch.from_numpy(self.shards[0])
        self.resident = first.new_empty((int(self.starts[-1]), *first.shape[1:]), device=device)
        for start, shard in zip(self.starts, self.shards, strict=False):
            self.resident[start : start + len(shard)] = torch.from_numpy(shard)

    def take(self, rows: Rows, device: torch.device) -> Tensor:
        if self.resident is not None:
            return self.resident[send(rows, device)]
        shards = np.searchsorted(self.starts, rows, side="right") - 1
        if len(self.shards) == 1:
            return send(self.shards[0][rows], device)
        locations = zip(shards.tolist(), (rows - self.starts[shards]).tolist(), strict=True)
        return send(np.stack([self.shards[shard][row] for shard, row in locations]), device)


@dataclass
class ImageBank:
    """Images and translations are uint8 (N, H, W, 3)."""

    images: ShardedArray
    labels: ShardedArray
    domains: Rows
    size: tuple[int, int]  # of the batches, which may differ from the stored size
    device: torch.device
    translations: Sequence[Translation] = ()

    @property
    def arrays(self) -> list[ShardedArray]:
        return [array for array in (self.images, self.labels, *self.translations) if isinstance(array, ShardedArray)]

    def keep_on_device_if_it_fits(self) -> None:
        """On a CPU the page cache already does this, and gives the memory back when it is short."""
        if self.device.type != "cuda":
            return
        free = free_memory(self.device) or 0
        if sum(array.nbytes for array in self.arrays) < free / 3:
            for array in self.arrays:
                array.keep_on(self.device)

    def gather(self, rows: Rows, device: torch.device | None = None) -> Batch:
        """The rows as stored. This is the part that may wait for the disk."""
        device = device or self.device
        images, labels = self.images.take(rows, device), self.labels.take(rows, device)
        return Batch(images, labels, send(self.domains[rows], device), send(rows, device))

    def convert(self, stored: Batch) -> Batch:
        return replace(stored, images=to_float(stored.images, self.size))

    def translations_of(self, rows: Rows) -> list[Tensor]:
        return [to_float(translation.take(rows, self.device), self.size) for translation in self.translations]

    def batch(self, rows: Rows) -> Batch:
        return self.convert(self.gather(rows))

    def batches(self, rows: Rows, network: nn.Module | None = None) -> Iterator[Batch]:
        """The rows in order and unaugmented, in batches sized for inference with the network."""
        step = inference_batch_size(self.size, self.device, network)
        return (self.batch(rows[start : start + step]) for start in range(0, len(rows), step))


def to_float(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """uint8 (B, H, W, 3) as channels-last (B, 3, *size) in [0, 1]."""
    return resize(pixels.permute(0, 3, 1, 2).float().div_(255), size)


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    return images if images.shape[2:] == size else F.interpolate(images, size, mode="bilinear", antialias=True)


def to_bytes(images: Tensor) -> Tensor:
    """(..., 3, H, W) in [0, 1] as uint8 (..., H, W, 3)."""
    return images.detach().float().clamp(0, 1).mul_(255).round_().byte().movedim(-3, -1)


def to_pixels(images: Tensor) -> NDArray[np.uint8]:
    return to_bytes(images).cpu().numpy()


def send(values: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """A copy to the device that does not make the host wait."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    if device.type != "cuda":
        return tensor.to(device)
    if torch.cuda.is_current_stream_capturing():  # every replay would send the same values
        raise RuntimeError("the step sends values from the host, outside engine.feed")
    return tensor.pin_memory().to(device, non_blocking=True)
