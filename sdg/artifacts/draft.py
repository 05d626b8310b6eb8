"""An artifact while it is being written."""

import platform
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import PARTIAL, describe_file, write_atomically
from sdg.artifacts.manifest import MANIFEST, Manifest, Recipe, dump_yaml

RECIPE = "recipe.yaml"
CHECKPOINT = "checkpoint.safetensors"
LOCK = ".lock"


class Draft:
    """A locked folder to write into. `record` goes into the manifest."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.folder = folder
        self.recipe = recipe
        self.checkpoint = folder / CHECKPOINT
        self.record: dict[str, Any] = {}
        for path in folder.iterdir():
            if PARTIAL.fullmatch(path.name):
                path.unlink()
        write_atomically(folder / RECIPE, dump_yaml(asdict(recipe)))

    def write(self, name: str, content: bytes | str) -> None:
        write_atomically(self.folder / name, content)

    def finish(self, summary: Mapping[str, Any]) -> Artifact:
        paths = sorted(filter(_is_result, self.folder.iterdir()))
        with ThreadPoolExecutor() as pool:
            files = {path.name: entry for path, entry in zip(paths, pool.map(describe_file, paths), strict=True)}
        record = {"finished": datetime.now(UTC).isoformat(), **self.record, "versions": _versions()}
        Manifest(self.recipe.id, self.recipe, dict(summary), record, files).write(self.folder / MANIFEST)
        self.checkpoint.unlink(missing_ok=True)
        (self.folder / RECIPE).unlink(missing_ok=True)
        return Artifact(self.folder)


def _is_result(path: Path) -> bool:
    """File browsers, notebooks and NFS drop hidden files into a folder, and change them later."""
    is_stray = path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")
    return path.is_file() and not is_stray and path.name not in (RECIPE, CHECKPOINT)


def started_recipe(folder: Path) -> Recipe | None:
    """The recipe of an unfinished folder, or None if that file is damaged. Resuming does not need it."""
    with suppress(OSError, yaml.YAMLError, TypeError, ValueError):
        recipe = Recipe(**yaml.load((folder / RECIPE).read_bytes(), yaml.CSafeLoader))
        return recipe if folder.name.endswith(recipe.id) else None
    return None


def discard(folder: Path) -> None:
    """Empty a folder whose lock is held, in such an order that a kill leaves an unfinished artifact."""
    if (folder / MANIFEST).exists():
        (folder / MANIFEST).replace(folder / RECIPE)
    # The results go first, then the recipe, which marks the folder as unfinished, and last the lock.
    for path in sorted(folder.iterdir(), key=lambda path: (path.name == LOCK, path.name == RECIPE)):
        if not path.is_dir():
            path.unlink(missing_ok=True)
    with suppress(OSError):  # the next writer may be in it already
        folder.rmdir()


def is_being_written(folder: Path) -> bool:
    """Raises `OSError` in a folder that this user may only read."""
    if not (folder / LOCK).exists():
        return False
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def _versions() -> dict[str, str]:
    in_use: dict[str, str] = {
        name: str(sys.modules[name].__version__) for name in ("torch", "timm", "numpy", "PIL") if name in sys.modules
    }
    return {"sdg": version("sdg-toolkit"), "python": platform.python_version(), **in_use}
