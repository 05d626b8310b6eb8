"""A finished artifact, whose files are checked before they are used."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sdg.artifacts.files import file_digest
from sdg.artifacts.manifest import MANIFEST, Manifest, damaged


class Artifact:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = Manifest.read(folder / MANIFEST)
        self.recipe = self.manifest.recipe
        self._verified: set[str] = set()

    def __repr__(self) -> str:
        return f"Artifact({str(self.folder)!r})"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def id(self) -> str:
        return self.manifest.id

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.settings

    @property
    def summary(self) -> dict[str, Any]:
        return self.manifest.summary

    def file(self, name: str) -> Path:
        """The path of one of the files, once it is known to be whole."""
        if name not in self._verified:
            if file_digest(self._sized(name)) != self.manifest.files[name]["sha256"]:
                raise damaged(self.folder / name, "its SHA-256 is not the one in the manifest")
            self._verified.add(name)
        return self.folder / name

    def files(self, names: Iterable[str]) -> list[Path]:
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.file, names))

    def verify(self) -> None:
        self.files(self.manifest.files)

    def check_sizes(self) -> None:
        """The part of `verify` that reads no data."""
        for name in self.manifest.files:
            self._sized(name)

    def _sized(self, name: str) -> Path:
        path, expected = self.folder / name, self.manifest.files[name]["bytes"]
        if not path.is_file():
            raise damaged(path, "it is missing")
        if (size := path.stat().st_size) != expected:
            raise damaged(path, f"it has {size:,} bytes instead of {expected:,}")
        return path
