"""Listing the files under a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from sdg.artifacts.kinds import DATA, KINDS
from sdg.artifacts.store import is_artifact
from sdg.errors import UserError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"),
)
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
ROOT_FOLDERS = {*KINDS, "weights", "reports", "exports", "sweeps"}

Parts = tuple[str, ...]
Files = dict[str, Parts]  # each file's path, with its folders and its name within the data set


def _refuse(message: str) -> None:
    raise UserError(message)


def walk(root: Path, on_error: Callable[[str], None] = _refuse) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files, in order, without hidden files, other programs' clutter and sdg's own results."""

    def wanted(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and name.lower() not in CLUTTER)

    def report(error: OSError) -> None:
        on_error(f"Cannot read {error.filename}: {error.strerror}.")

    for name, subfolders, files in os.walk(root, onerror=report, followlinks=True):
        folder = Path(name)
        if folder != root and (is_artifact(folder) or _is_root(folder, wanted(subfolders))):
            subfolders.clear()
            continue
        # A link back to a folder above would be followed for ever.
        above = {parent.resolve() for parent in (folder, *folder.parents)} if subfolders else set()
        subfolders[:] = [child for child in wanted(subfolders) if (folder / child).resolve() not in above]
        yield folder, wanted(files)


def _is_root(folder: Path, subfolders: list[str]) -> bool:
    is_laid_out_so = DATA.name in subfolders and ROOT_FOLDERS.issuperset(subfolders)
    return is_laid_out_so and any(map(is_artifact, folder.glob(f"{DATA.name}/*/*px-*")))


def list_files(root: Path, above: Parts = ()) -> Files:
    """`above` is the folder's own place within the data set."""
    files: Files = {}
    root = Path(os.path.abspath(root))  # noqa: PTH100
    for folder, names in walk(root):
        parts, prefix = (*above, *folder.relative_to(root).parts), f"{folder}{os.sep}"
        files |= {prefix + name: (*parts, name) for name in names}
    return files


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def images_in(files: Files) -> Files:
    return {path: parts for path, parts in files.items() if is_image(path)}


def as_text(name: str) -> str:
    """Bytes of a file's name that are not UTF-8 become escapes, which a manifest can hold."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
