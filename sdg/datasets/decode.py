"""The one image decoder. Preparation and prediction share it, so a model meets the pixels it was trained on."""

import errno
import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

Fit = Literal["stretch", "crop", "pad"]
Pixels = NDArray[np.uint8]

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
WHITE, GREY = (255, 255, 255), (128, 128, 128)
_DAMAGE = (None, errno.ENOENT, errno.EINVAL)  # a damaged header can ask for an invalid seek
Image.MAX_IMAGE_PIXELS = None  # replaced by `check_pixels`


class Unreadable(Exception):
    """A file that is not a whole image. The message says why."""


class Inaccessible(Unreadable):
    """A file that may well be whole, and that this process lacks the memory, the rights or a decoder to read."""


def decode(image: str | Pixels, size: tuple[int, int], fit: Fit = "stretch") -> Pixels:
    """The image that a viewer shows, as uint8 sRGB (H, W, 3) of the given size."""
    if not isinstance(image, str) and image.shape == (*size, 3):
        return np.ascontiguousarray(image)
    with unreadable_on_error():
        decoded = _load(image, size) if isinstance(image, str) else Image.fromarray(image)
        # Colours are converted after the resize, where there are few pixels.
        decoded = _to_srgb(_resize(_flatten(decoded), size, fit), decoded.info.get("icc_profile"))
        return np.asarray(_pad(decoded, size))


def shown_size(path: str) -> tuple[int, int]:
    """The height and width that a viewer shows."""
    with unreadable_on_error(), open_image(path) as image:
        # The base method, because PNG's own decodes the whole image to look for more.
        # Orientations 5 to 8 swap the width and the height.
        is_turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if is_turned else image.size[::-1]


@contextmanager
def unreadable_on_error() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise Unreadable("not an image in a known format") from None
    except MemoryError:
        raise Inaccessible("too large for the memory that is left") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        # Pillow's codecs report a lack of memory only in words.
        is_damage = getattr(error, "errno", None) in _DAMAGE and "memory" not in reason.lower()
        raise (Unreadable if is_damage else Inaccessible)(reason) from None


@contextmanager
def open_image(file: str | BinaryIO) -> Iterator[Image.Image]:
    """An image of which only the header has been read."""
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if not isinstance(file, str) or not _is_heif(file):
            raise
        image = _open_heif(file)
    with image:
        check_pixels(*image.size)
        yield image


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels")


def _is_heif(path: str) -> bool:
    """By content, because phones' HEIC files are often renamed to .jpg."""
    with Path(path).open("rb") as file:
        return file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")


def _open_heif(path: str) -> ImageFile.ImageFile:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise Inaccessible("HEIC needs the heic extra: pip install pillow-heif") from None
    return HeifImageFile(path)


def _load(path: str, size: tuple[int, int]) -> Image.Image:
    with open_image(path) as image:
        # A large JPEG is decoded at a fraction of its size, with enough left for a clean resize.
        image.draft(None, (2 * max(size),) * 2)
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image


def _flatten(image: Image.Image) -> Image.Image:
    """8-bit grey, RGB or CMYK, with anything transparent laid on white."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        # 65,535 / 257 = 255, so 16 bits become 8.
        grey = np.nan_to_num(values * np.float32(255 if image.mode == "F" else 1 / 257)).round().clip(0, 255)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey.astype(np.uint8))
    if image.has_transparency_data:
        ink, image = (
            image if image.mode == "RGBA" else image.convert("RGBA"),
            Image.new("RGB", image.size, WHITE),
        )
        image.paste(ink, mask=ink)
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _resize(image: Image.Image, size: tuple[int, int], fit: Fit) -> Image.Image:
    (height, width), resampling = size, Image.Resampling.BILINEAR
    if fit == "crop":
        return ImageOps.fit(image, (width, height), resampling)
    if fit == "pad":
        scale = min(width / image.width, height / image.height)
        width, height = (max(1, round(side * scale)) for side in image.size)
    return image if image.size == (width, height) else image.resize((width, height), resampling)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, or that is broken, which viewers ignore too."""
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (embedded.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        srgb, shared_by_threads = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(embedded, srgb, mode, "RGB", flags=shared_by_threads)
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None


def _pad(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    if image.size == size[::-1]:
        return image
    page = Image.new("RGB", size[::-1], GREY)
    page.paste(image, (round((page.width - image.width) / 2), round((page.height - image.height) / 2)))
    return page
