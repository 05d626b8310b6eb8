"""Measuring the values of a domain's deep images, before they are decoded."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sdg.datasets.fingerprint import in_parallel
from sdg.datasets.image_file import Unreadable, unreadable_on_error
from sdg.datasets.prepared import Scale, Split
from sdg.datasets.raster import read_raster
from sdg.datasets.sample import Sample
from sdg.datasets.value_range import (
    Range,
    common_extent,
    describe,
    extent_of,
    fills_type,
    loses_contrast,
    range_for,
    union,
)
from sdg.errors import UserError


@dataclass(frozen=True)
class Survey:
    scale: Scale | None = None  # None without deep images
    is_ordinary: bool = True  # whether Pillow shows every file rightly


def survey(samples: Sequence[Sample], stated: Range | None = None) -> Survey:
    """Test images are a target, so they have a say only in a domain that cannot be a source."""
    has_only_tests = all(sample.splits == Split.TEST for sample in samples)
    extents: dict[float, list[Range]] = {}  # by the end of the type's full range
    is_ordinary = True
    for sample, found in zip(samples, in_parallel(_measure, samples), strict=True):
        is_ordinary &= found.is_ordinary
        if found.scale:
            of_type = extents.setdefault(found.scale.white, [])
            if found.scale.extent and (has_only_tests or sample.splits != Split.TEST):
                of_type.append(found.scale.extent)
    return Survey(_scale(samples[0].domain, extents, stated) if extents else None, is_ordinary)


def _scale(domain: str, extents: Mapping[float, Sequence[Range]], stated: Range | None) -> Scale:
    by_type = {white: common_extent(each) for white, each in extents.items() if each}
    if not by_type:
        return Scale(None, max(extents), stated)
    extent = union(by_type.values())
    # One image cannot tell whether it is dark or has a range of its own.
    if stated or all(len(extents[white]) == 1 or fills_type(each, white) for white, each in by_type.items()):
        return Scale(extent, max(by_type), stated)
    if any(loses_contrast(each, extent) for each in by_type.values()):
        found = " and from ".join(map(describe, by_type.values()))
        raise UserError(f"The images of {domain} are of several types, with values from {found}. Save them alike.")
    return Scale(extent, max(by_type), range_for(extent))


def _measure(sample: Sample) -> Survey:
    with suppress(Unreadable), unreadable_on_error():  # decoding names the file, together with every other one
        if raster := read_raster(sample.image):
            visible = raster.values if raster.alpha is None else raster.values[raster.alpha > raster.white / 2]
            return Survey(Scale(extent_of(visible), raster.white) if raster.is_deep else None, raster.is_ordinary)
    return Survey()
