"""The depth side of a shard: maps at the prepared size to train on, and at their own to be scored against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdg.artifacts.tensors import Arrays
from sdg.datasets.decode import Pixels, shown_size
from sdg.datasets.ground_truth import DepthFile, decode_depths, shrink_depths
from sdg.datasets.image_file import Unreadable

ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True)
class Measured:
    encoded: bytes
    per_metre: float
    shrunk: NDArray[np.float16]
    nearest: float
    farthest: float


def measure(file: DepthFile, image: str, size: tuple[int, int]) -> Measured:
    try:
        encoded = file.encoded()
        metres = decode_depths(encoded, file.per_metre)
    except Unreadable as reason:
        raise type(reason)(f"its depth map cannot be read: {reason}") from None
    known = metres[metres > 0]
    if not len(known):
        raise Unreadable("its depth map holds no measurement")
    (height, width), (rows, columns) = shown_size(image), metres.shape
    if abs(width * rows / (height * columns) - 1) > ASPECT_TOLERANCE:
        raise Unreadable(f"it is {width}×{height}, and its depth map has another shape, {columns}×{rows}")
    return Measured(encoded, file.per_metre, shrink_depths(metres, size), float(known.min()), float(known.max()))


def pack_truth(maps: Sequence[Measured]) -> Arrays:
    """What `Dataset.ground_truth` reads."""
    return {
        "bytes": np.frombuffer(b"".join(measured.encoded for measured in maps), np.uint8),
        "offsets": np.cumsum([0, *(len(measured.encoded) for measured in maps)], dtype=np.int64),
        "per_metre": np.array([measured.per_metre for measured in maps], np.float32),
    }


def shade(metres: NDArray[np.float16]) -> Pixels:
    """For the contact sheet: near is bright, and what is unknown is dark blue."""
    known = metres > 0
    logs = np.log(metres[known].astype(np.float32))
    pixels = np.full((*metres.shape, 3), (0, 0, 70), np.uint8)
    if len(logs):
        pixels[known] = np.interp(logs, (logs.min(), logs.max()), (255, 40))[:, None]
    return pixels
