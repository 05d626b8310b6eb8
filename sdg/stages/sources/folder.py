"""Images in folders: `class/file` or `domain/class/file`, with optional wrapper and split folders."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sdg.errors import UserError, listed
from sdg.stages.datasets import Split
from sdg.stages.progress import say
from sdg.stages.sources.sample import SPLIT_NAMES, Sample

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"),
)
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
LAYOUTS = "Arrange them as class/image or domain/class/image."

Parts = tuple[str, ...]


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files, in order, without hidden files and the clutter of other programs."""

    def wanted(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and name.lower() not in CLUTTER)

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.")

    for name, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        # A link back to a folder above would be followed for ever.
        above = {parent.resolve() for parent in (folder, *folder.parents)} if subfolders else set()
        subfolders[:] = [child for child in wanted(subfolders) if (folder / child).resolve() not in above]
        yield folder, wanted(files)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def read_folder(root: Path, only_domain: str) -> list[Sample]:
    """`only_domain` names the domain when the folders name none."""
    images: dict[Parts, list[str]] = {}
    others: list[str] = []
    for folder, files in walk(root):
        relative = folder.relative_to(root)
        if pictures := [name for name in files if is_image(name)]:
            images[relative.parts] = pictures
        others += [str(relative / name) for name in files if not is_image(name)]
    if not images:
        found = others or [f"{child.name}/" for child in root.iterdir()]
        raise UserError(f"There are no images under {root}. Found: {listed(found)}. {LAYOUTS}")
    if others:
        say(f"Left out {len(others)} files that are not images: {listed(others)}")

    split_level, named_levels = _levels(images)
    samples = []
    for parts, names in images.items():
        *above, label = (unicodedata.normalize("NFC", parts[level]) for level in named_levels)
        domain = above[0] if above else only_domain
        split = Split.TRAIN if split_level is None else SPLIT_NAMES[parts[split_level].lower()]
        prefix = f"{root.joinpath(*parts)}{os.sep}"
        samples += [Sample(domain, label, name, prefix + name, split) for name in names]
    return samples


def _levels(images: dict[Parts, list[str]]) -> tuple[int | None, list[int]]:
    """Which level of the tree holds the splits, and which the domain (if any) and the class."""

    def example(parts: Parts) -> str:
        return "/".join((*parts, images[parts][0]))

    shallowest, deepest = min(images, key=len), max(images, key=len)
    if len(shallowest) != len(deepest):
        raise UserError(f"Images lie at different depths: {example(shallowest)} and {example(deepest)}. {LAYOUTS}")
    names = [{parts[level] for parts in images} for level in range(len(deepest))]
    # Only a level made wholly of split names is one: a class may well be called "train".
    splits = [level for level, found in enumerate(names) if all(name.lower() in SPLIT_NAMES for name in found)]
    levels = [level for level in range(len(names)) if level not in splits]
    if not levels or levels[-1] != len(names) - 1:
        raise UserError(f"The images are not in class folders, for example {example(deepest)}. {LAYOUTS}")
    # A level with a single name only wraps the rest; the one right above the classes also names the domain.
    above = [level for level in levels[:-1] if len(names[level]) > 1] or levels[-2:-1]
    if len(above) > 1:
        raise UserError(f"The folders are nested too deep, for example {example(deepest)}. {LAYOUTS}")
    return splits[-1] if splits else None, [*above, levels[-1]]
