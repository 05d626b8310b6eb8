"""Labelled grids of images, as PNG."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sdg.display.text import printable

CELL, GAP, LINE = 96, 3, 18


def sheet(rows: Sequence[tuple[str, Sequence[NDArray[np.uint8] | None]]], columns: Sequence[str] = ()) -> bytes:
    """One line of images for each (label, images) row, under optional column headings."""
    font = ImageFont.load_default(13)
    height, width = next(image for _, images in rows for image in images if image is not None).shape[:2]
    cell = (round(CELL * width / height), CELL)
    left = min(240, round(max(font.getlength(label) for label, _ in rows))) + 4 * GAP
    top = LINE if columns else GAP
    count = max(len(images) for _, images in rows)
    page = Image.new("RGB", (left + count * (cell[0] + GAP), top + len(rows) * (CELL + GAP)), "white")
    pen = ImageDraw.Draw(page)
    for column, heading in enumerate(columns):
        pen.text((left + column * (cell[0] + GAP), 1), heading[:14], "black", font)
    for row, (label, images) in enumerate(rows):
        y = top + row * (CELL + GAP)
        pen.text((2 * GAP, y + (CELL - LINE) // 2), label, "black", font)
        for column, image in enumerate(images):
            if image is not None:
                page.paste(Image.fromarray(image).resize(cell), (left + column * (cell[0] + GAP), y))
    return _png(page)


def is_sheet(path: Path) -> bool:
    """Whether `sheet` drew it, with no headings: it has whole rows, with white above, between and below them."""
    try:
        with Image.open(path, formats=["PNG"]) as page:
            if page.mode != "RGB" or page.height % (CELL + GAP) != GAP:
                return False
            return bool((np.asarray(page)[np.arange(page.height) % (CELL + GAP) < GAP] == 255).all())
    except (OSError, Image.DecompressionBombError):
        return False


def gallery(title: str, images: Sequence[tuple[NDArray[np.uint8], Sequence[str]]]) -> bytes:
    """Images in reading order under a title, each with its lines of caption."""
    font, side, across = ImageFont.load_default(13), 160, 8
    height = side + LINE * max((len(lines) for _, lines in images), default=0) + 3 * GAP
    extent = (GAP + across * (side + GAP), LINE + 2 * GAP + math.ceil(len(images) / across) * height)
    page = Image.new("RGB", extent, "white")
    pen = ImageDraw.Draw(page)
    pen.text((GAP, GAP), title, "black", font)
    for number, (image, lines) in enumerate(images):
        x, y = GAP + number % across * (side + GAP), LINE + 2 * GAP + number // across * height
        page.paste(ImageOps.pad(Image.fromarray(image), (side, side), color="white"), (x, y))
        for row, line in enumerate(lines):
            text = printable(line)
            while font.getlength(text) > side:
                text = text[:-2] + "…"
            pen.text((x, y + side + row * LINE), text, "black", font)
    return _png(page)


def _png(page: Image.Image) -> bytes:
    buffer = io.BytesIO()
    page.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
