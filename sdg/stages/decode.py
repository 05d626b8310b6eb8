"""The one image decoder. Preparation and prediction share it, so a model meets the pixels it was trained on."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

Fit = Literal["stretch", "crop", "pad"]
Pixels = NDArray[np.uint8]

MAX_PIXELS = 250_000_000
WHITE = (255, 255, 255)
Image.MAX_IMAGE_PIXELS = None  # replaced by the check in `_open`


class Unreadable(Exception):
    """A file that is not a whole picture. The message says why."""


def decode(image: str | Pixels, size: tuple[int, int], fit: Fit = "stretch") -> Pixels:
    """The picture that a viewer shows, as uint8 (H, W, 3) of the given size."""
    try:
        picture = _open(image, size) if isinstance(image, str) else Image.fromarray(image)
        return np.asarray(_resize(_flatten(picture), size, fit).convert("RGB"))
    except UnidentifiedImageError:
        raise Unreadable("not an image in a known format") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from None


def _open(path: str, size: tuple[int, int]) -> Image.Image:
    with Image.open(path) as picture:
        if picture.width * picture.height > MAX_PIXELS:
            raise Unreadable(f"{picture.width}×{picture.height} is over the limit of {MAX_PIXELS:,} pixels")
        # A large JPEG is decoded at a fraction of its size, with enough left for a clean resize.
        picture.draft(None, (2 * max(size),) * 2)
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        return picture


def _flatten(picture: Image.Image) -> Image.Image:
    """8-bit grey or RGB, with anything transparent laid on white."""
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, WHITE), picture.convert("RGBA"))
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _resize(picture: Image.Image, size: tuple[int, int], fit: Fit) -> Image.Image:
    extent, resampling = size[::-1], Image.Resampling.BILINEAR
    if fit == "crop":
        return ImageOps.fit(picture, extent, resampling)
    if fit == "pad":
        return ImageOps.pad(picture, extent, resampling, color="gray")
    return picture.resize(extent, resampling)
