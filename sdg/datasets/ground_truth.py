"""Measured depth. It is kept at its own resolution as an image file's bytes, because that is what it is scored at."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sdg.datasets.image_file import Unreadable, check_pixels, open_image, unreadable_on_error

KITTI_PER_METRE = 256  # the value that means one metre in KITTI's 16-bit depth maps

Depths = NDArray[np.float32]  # (H, W) metres, 0 where unknown


@dataclass(frozen=True, slots=True)
class DepthFile:
    """A 16-bit PNG or TIFF of whole numbers, or a TIFF or .npy of metres."""

    path: str
    per_metre: float  # the whole number that means one metre
    kind: str = "maps"  # how the depth was obtained

    def encoded(self) -> bytes:
        with unreadable_on_error():
            if not self.path.lower().endswith(".npy"):
                return Path(self.path).read_bytes()
            values = np.load(self.path, mmap_mode="r").squeeze()
            if values.ndim != 2:
                raise Unreadable(f"its shape is {values.shape}, not (height, width)")
            check_pixels(*values.shape[::-1])
            return encode_depths(values if values.dtype.kind == "f" else values / self.per_metre)

    def describe(self) -> bytes:
        """Whatever decides the depths, besides the file."""
        return f"{self.kind} {self.per_metre:g}".encode()


def encode_depths(metres: NDArray[np.floating]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(metres.astype(np.float32)).save(buffer, "TIFF", compression="tiff_adobe_deflate")
    return buffer.getvalue()


def decode_depths(encoded: bytes, per_metre: float) -> Depths:
    with unreadable_on_error(), open_image(io.BytesIO(encoded)) as image:
        if not image.mode.startswith(("I", "F")):
            raise Unreadable("it is an 8-bit or colour image, and depth needs 16 bits or floating point")
        metres = np.asarray(image).astype(np.float32) / np.float32(1 if image.mode == "F" else per_metre)
    return np.where(np.isfinite(metres) & (metres > 0), metres, np.float32(0))


def shrink_depths(metres: Depths, size: tuple[int, int]) -> NDArray[np.float16]:
    """Each pixel takes the measurement under its centre, so nothing blends across a hole or an edge."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(metres.shape, size, strict=True)
    )
    return metres[np.ix_(rows, columns)].clip(max=np.finfo(np.float16).max).astype(np.float16)
