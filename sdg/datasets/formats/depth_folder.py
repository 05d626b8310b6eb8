"""Images beside their depth maps: `[domain/][split/]images/x.jpg` and `depth/x.png`."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from sdg.datasets.formats.folder import Files, Parts, is_image
from sdg.datasets.formats.split_names import plain_split
from sdg.datasets.ground_truth import DepthFile
from sdg.datasets.image_file import Unreadable, open_image, unreadable_on_error
from sdg.datasets.prepared import Split
from sdg.datasets.sample import Sample
from sdg.errors import UserError, listed

IMAGE_FOLDERS, DEPTH_FOLDERS = ("images", "rgb"), ("depth", "depths")
LAYOUT = "Arrange them as images/x.jpg and depth/x.png, inside a folder per domain if there are several."
AS_CLASSES = "If the folders are classes, prepare with --set folders=class, or domain/class."


def holds_depth(files: Files) -> bool:
    """Whether a folder of images lies beside one of depth maps. Classes may have the same two names."""
    images, maps = _within(files, IMAGE_FOLDERS), _within(files, DEPTH_FOLDERS)
    if not images or not maps:
        return False
    mode = _mode(next(iter(maps)))
    if mode == "L" and set(map(_key, images.values())) == set(map(_key, maps.values())):
        raise UserError(f"{next(iter(maps))} is 8-bit, and depth needs 16 bits or floating point. {AS_CLASSES}")
    return not mode or mode.startswith(("I", "F"))


def holds_whole_numbers(depth_map: str) -> bool:
    return _mode(depth_map).startswith("I")


def read_depth_folder(files: Files, only_domain: str, per_metre: float) -> list[Sample]:
    images, maps = _by_stem(files, IMAGE_FOLDERS), _by_stem(files, DEPTH_FOLDERS)
    if alone := [path for key, path in images.items() if key not in maps]:
        raise UserError(
            f"{len(alone)} images have no depth map of the same name: {listed(alone)}. {LAYOUT} {AS_CLASSES}"
        )
    parents = {parent for parent, _ in images}
    if len(set(map(len, parents))) > 1:
        raise UserError(f"The images lie at different depths. {LAYOUT}")
    split_level, domain_levels = _naming_levels(parents)
    if len(domain_levels) > 1:
        raise UserError(f"The folders are nested too deep, for example {min(images.values())}. {LAYOUT}")
    return [
        Sample(
            parent[domain_levels[0]] if domain_levels else only_domain,
            "",
            files[path][-1],
            path,
            (split_level is not None and plain_split(parent[split_level])) or Split.TRAIN,
            depth=DepthFile(maps[parent, stem], per_metre),
        )
        for (parent, stem), path in images.items()
    ]


def _naming_levels(folders: Collection[Parts]) -> tuple[int | None, list[int]]:
    """Among folders of equal depth, the level that holds the splits and those that could hold the domains."""
    names = [set(level) for level in zip(*folders, strict=True)]
    # Only a level made wholly of different splits is one: domains may well be called "test", or test1 and test2.
    splits = [level for level, found in enumerate(names) if len(set(map(plain_split, found)) - {None}) == len(found)]
    levels = [level for level in range(len(names)) if level not in splits]
    # A level with a single name only wraps the rest; the innermost also names the domain.
    return splits[-1] if splits else None, [level for level in levels if len(names[level]) > 1] or levels[-1:]


def _mode(path: str) -> str:
    """Pillow's name for the kind of values. Empty for a damaged file, which decoding will name."""
    with suppress(Unreadable), unreadable_on_error():
        if path.lower().endswith(".npy"):
            return "F" if np.load(path, mmap_mode="r").dtype.kind == "f" else "I"
        with open_image(path) as image:
            return image.mode
    return ""


def _within(files: Files, folders: Collection[str]) -> Files:
    return {
        path: parts
        for path, parts in files.items()
        if len(parts) > 1 and parts[-2].lower() in folders and (is_image(path) or path.lower().endswith(".npy"))
    }


def _key(parts: Parts) -> tuple[Parts, str]:
    return parts[:-2], Path(parts[-1]).stem


def _by_stem(files: Files, folders: Collection[str]) -> dict[tuple[Parts, str], str]:
    found: dict[tuple[Parts, str], str] = {}
    for path, parts in _within(files, folders).items():
        if (first := found.setdefault(_key(parts), path)) != path:
            raise UserError(f"{first} and {path} have the same name, so they cannot be paired. Keep one.")
    return found
