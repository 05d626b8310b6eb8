"""Opening an image file with Pillow, and saying why one cannot be read."""

import errno
import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
MOST_ROWS_LOST = 0.05  # share of a JPEG that lacks its last bytes
_DAMAGE = (None, errno.ENOENT, errno.EINVAL)  # a damaged header can ask for an invalid seek
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
Image.MAX_IMAGE_PIXELS = None  # replaced by `check_pixels`
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # a scanner's profile can pass Pillow's 1 MiB


class Unreadable(Exception):
    """A file that is not a whole image. The message says why."""


class Inaccessible(Unreadable):
    """A file that may well be whole, and that this process lacks the memory, the rights or a decoder to read."""


@contextmanager
def unreadable_on_error() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except UnidentifiedImageError:
        raise Unreadable("not an image in a known format") from None
    except MemoryError:
        raise Inaccessible("too large for the memory that is left") from None
    except Exception as error:  # a damaged file can make a parser raise anything
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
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


def load_image(path: str, side: int) -> Image.Image:
    """Upright. A large JPEG is decoded at a fraction of its size, but no smaller than `side`."""
    with open_image(path) as image:
        image.draft(None, (side, side))
        try:
            image.load()
        except OSError:
            if image.format in ("JPEG", "MPO") and (nearly_whole := _without_its_end(path, side)):
                return upright(nearly_whole)
            raise
        return upright(image)


def upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes every tag back, and fails on one of the wrong type."""
    image.load()
    turn = TURNS.get(orientation(image))
    return image if turn is None else image.transpose(turn)


def orientation(image: Image.Image) -> int:
    """EXIF's number. Tags that cannot be parsed are ignored, as in viewers."""
    with suppress(SyntaxError, ValueError, TypeError, struct.error):
        # The base method, because PNG's own decodes the whole image to look for more.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    return 1


TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels")


def _without_its_end(path: str, side: int) -> Image.Image | None:
    """A JPEG that is cut short, as a viewer shows it. None if it lacks more than its last bytes."""
    content = Path(path).read_bytes()
    # A progressive file is whole only in the scan that ends at the last frequency, 63, and at the last bit.
    header = content.rfind(_START_OF_SCAN) + 2
    end = header + int.from_bytes(content[header : header + 2])
    if content[end - 2 : end - 1] != b"\x3f" or content[end - 1] & 0x0F:
        return None
    with open_image(io.BytesIO(content + _END_OF_IMAGE)) as image:
        image.draft(None, (side, side))
        rows = np.asarray(image).reshape(image.height, -1)
    # libjpeg leaves what is missing middle grey.
    last_needed = rows[-1 - int(MOST_ROWS_LOST * len(rows))]
    return None if np.isin(last_needed, (127, 128)).all() else image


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
