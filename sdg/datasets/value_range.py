"""Which values of a deep image, one with more than 8 bits, are black and white.

A range of None is the full one of each image's type: 0 to 65535 for whole numbers, and 0 to 1 for floats.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator

from sdg.settings import split_commas

Range = tuple[float, float]
Values = NDArray[np.float32]

PADDING = 128
# The shares at each end that have no say in a range: hot pixels, and stray images.
ODD_PIXELS, ODD_IMAGES = 0.001, 0.01
NO_DATA = 1e30  # rasters mark a missing value with the largest float
ENOUGH_OF_FULL = 0.25  # values that span more of their type's full range keep it
OVERSHOOT = 0.25  # how far resampling and noise may take floats outside 0 to 1
LEAST_CONTRAST = 0.1  # values that span less of a range are nearly blank in it


def _check_order(ends: Range) -> Range:
    if ends[0] >= ends[1]:
        raise ValueError("black must be less than white")
    return ends


# Written as BLACK,WHITE.
WrittenRange = Annotated[Range, BeforeValidator(split_commas), AfterValidator(_check_order)]


def to_levels(values: NDArray[Any], value_range: Range) -> NDArray[np.uint8]:
    """NaN becomes the grey of padding."""
    black, white = value_range
    with np.errstate(over="ignore"):
        levels = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / (white - black))
    return np.nan_to_num(levels.round().clip(0, 255), nan=PADDING).astype(np.uint8)


def is_known(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.abs(values) < np.float64(NO_DATA)


def extent_of(values: NDArray[Any]) -> Range | None:
    """From where to where an image's values run. None if it is flat."""
    known = values[is_known(values)]
    if not known.size:
        return None
    low, high = _without_odd(known, known, ODD_PIXELS)
    return (low, high) if low < high else None


def common_extent(extents: Sequence[Range]) -> Range:
    lows, highs = np.array(extents).T
    return _without_odd(lows, highs, ODD_IMAGES)


def fills_type(extent: Range, white: float) -> bool:
    low, high = (end / white for end in extent)
    overshoot = OVERSHOOT if white == 1 else 0
    return low >= -overshoot and high <= 1 + overshoot and high - low > ENOUGH_OF_FULL


def range_for(extent: Range) -> Range:
    """A whole bit depth where the values span enough of one, so that the domains of one sensor agree."""
    low, high = extent
    if low >= 0 and high > 127:
        white = 2.0 ** math.ceil(math.log2(high + 1)) - 1
        if fills_type(extent, white):
            return 0.0, white
    return extent


def union(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def loses_contrast(extent: Range, value_range: Range) -> bool:
    """Whether such values are nearly blank in the range, or lie mostly outside it."""
    (low, high), (black, white) = extent, value_range
    shared = min(high, white) - max(low, black)
    return shared < LEAST_CONTRAST * (white - black) or shared < (high - low) / 2


def describe(ends: Range) -> str:
    return "{:.7g} to {:.7g}".format(*ends)


def _without_odd(lows: NDArray[Any], highs: NDArray[Any], share: float) -> Range:
    """At least one is left out at each end, unless no span would remain."""
    low, high = np.quantile(lows, share, method="higher"), np.quantile(highs, 1 - share, method="lower")
    return (float(low), float(high)) if low < high else (float(lows.min()), float(highs.max()))
