"""Images in folders: `class/file` or `domain/class/file`, with optional wrapper and split folders."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from sdg.datasets.prepared import Split
from sdg.datasets.sample import SPLIT_NAMES, Sample
from sdg.display.progress import say
from sdg.errors import UserError, listed

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"),
)
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
LAYOUTS = "Arrange them as class/image or domain/class/image, or give --from a CSV of their labels."

Parts = tuple[str, ...]
Tree = Mapping[Parts, list[str]]  # the files in each folder


def _refuse(message: str) -> None:
    raise UserError(message)


def walk(root: Path, on_error: Callable[[str], None] = _refuse) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files, in order, without hidden files and the clutter of other programs."""

    def wanted(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and name.lower() not in CLUTTER)

    def report(error: OSError) -> None:
        on_error(f"Cannot read {error.filename}: {error.strerror}.")

    for name, subfolders, files in os.walk(root, onerror=report, followlinks=True):
        folder = Path(name)
        # A link back to a folder above would be followed for ever.
        above = {parent.resolve() for parent in (folder, *folder.parents)} if subfolders else set()
        subfolders[:] = [child for child in wanted(subfolders) if (folder / child).resolve() not in above]
        yield folder, wanted(files)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def list_tree(root: Path) -> Tree:
    return {folder.relative_to(root).parts: files for folder, files in walk(root)}


def read_folder(root: Path, only_domain: str, tree: Tree | None = None, split: Split = Split.TRAIN) -> list[Sample]:
    """`only_domain` and `split` hold where the folders name none."""
    tree = tree or list_tree(root)
    images = {parts: names for parts, files in tree.items() if (names := list(filter(is_image, files)))}
    others = ["/".join((*parts, name)) for parts, files in tree.items() for name in files if not is_image(name)]
    if not images:
        found = others or ["/".join((*parts, "")) for parts in tree if parts]
        raise UserError(f"There are no images under {root}. Found: {listed(found)}. {LAYOUTS}")
    if others:
        say(f"Left out {len(others)} files that are not images: {listed(others)}")

    split_level, domain_level = _levels(images)
    samples = []
    for parts, names in images.items():
        domain, label = only_domain if domain_level is None else parts[domain_level], parts[-1]
        domain, label = (unicodedata.normalize("NFC", _as_text(name)) for name in (domain, label))
        splits = split if split_level is None else SPLIT_NAMES[parts[split_level].lower()]
        prefix = f"{root.joinpath(*parts)}{os.sep}"
        samples += [Sample(domain, label, _as_text(name), prefix + name, splits) for name in names]
    return samples


def _as_text(name: str) -> str:
    """Bytes of a file's name that are not UTF-8 become escapes, which a manifest can hold."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def naming_levels(folders: Collection[Parts]) -> tuple[int | None, list[int]]:
    """Among folders of equal depth, the level that holds the splits and those that could hold the domains."""
    names = [set(level) for level in zip(*folders, strict=True)]
    # Only a level made wholly of split names is one: a domain may well be called "test".
    splits = [level for level, found in enumerate(names) if all(name.lower() in SPLIT_NAMES for name in found)]
    levels = [level for level in range(len(names)) if level not in splits]
    # A level with a single name only wraps the rest; the innermost also names the domain.
    return splits[-1] if splits else None, [level for level in levels if len(names[level]) > 1] or levels[-1:]


def _levels(images: Tree) -> tuple[int | None, int | None]:
    """Which level of the tree holds the splits, and which the domains. The last holds the classes."""

    def example(parts: Parts) -> str:
        return "/".join((*parts, images[parts][0]))

    shallowest, deepest = min(images, key=len), max(images, key=len)
    if len(shallowest) != len(deepest):
        raise UserError(f"Images lie at different depths: {example(shallowest)} and {example(deepest)}. {LAYOUTS}")
    # A class may well be called "train", but not beside one called "test".
    classes = {parts[-1].lower() for parts in images if parts}
    if classes <= SPLIT_NAMES.keys() or len(classes & SPLIT_NAMES.keys()) > 1:
        raise UserError(f"The images are not in class folders, for example {example(deepest)}. {LAYOUTS}")
    split_level, domain_levels = naming_levels({parts[:-1] for parts in images})
    if len(domain_levels) > 1:
        raise UserError(f"The folders are nested too deep, for example {example(deepest)}. {LAYOUTS}")
    return split_level, domain_levels[0] if domain_levels else None
