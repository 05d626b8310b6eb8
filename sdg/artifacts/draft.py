"""An artifact while it is being written."""

import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import PARTIAL_SUFFIX, file_digest, write_atomically
from sdg.artifacts.manifest import MANIFEST, Manifest, Recipe, dump_yaml

RECIPE = "recipe.yaml"
CHECKPOINT = "checkpoint.safetensors"
LOG = "log.jsonl"
LOCK = ".lock"


class Draft:
    """A locked folder to write into. `summary` and `record` go into the manifest."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.folder = folder
        self.recipe = recipe
        self.checkpoint = folder / CHECKPOINT
        self.summary: dict[str, Any] = {}
        self.record: dict[str, Any] = {}
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        write_atomically(folder / RECIPE, dump_yaml(asdict(recipe)))

    def write(self, name: str, content: bytes | str) -> None:
        write_atomically(self.folder / name, content)

    def finish(self) -> Artifact:
        paths = sorted(path for path in self.folder.iterdir() if path.name not in (RECIPE, CHECKPOINT, LOCK))
        with ThreadPoolExecutor() as pool:
            digests = list(pool.map(file_digest, paths))
        files = {
            path.name: {"bytes": path.stat().st_size, "sha256": digest}
            for path, digest in zip(paths, digests, strict=True)
        }
        record = {"finished": datetime.now(UTC).isoformat(), **self.record, "versions": _versions()}
        Manifest(self.recipe, self.summary, record, files).write(self.folder / MANIFEST)
        self.checkpoint.unlink(missing_ok=True)
        (self.folder / RECIPE).unlink()
        return Artifact(self.folder)


def is_being_written(folder: Path) -> bool:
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
