"""The files that a data set is prepared from: reading them, and telling cheaply whether they were touched."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdg.artifacts.files import check_exists
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.benchmarks.benchmark import Request
from sdg.datasets.fingerprint import by_domain, fingerprint
from sdg.datasets.formats.depth_folder import holds_whole_numbers
from sdg.datasets.formats.files import is_data_file, listed_images, read_files
from sdg.datasets.formats.folder import walk
from sdg.datasets.formats.lists import apply_lists, lists_in
from sdg.datasets.prepared import class_key
from sdg.datasets.sample import Sample
from sdg.datasets.settings import DataSettings
from sdg.errors import UserError, listed

REVISION = 1  # of how images are decoded and split. Raising it gives every run a new id.

Domains = dict[str, list[Sample]]


@dataclass(frozen=True)
class Scan:
    """A data set whose files have been listed and hashed, but not decoded."""

    name: str
    settings: DataSettings
    domains: Domains
    depth: dict[str, Any]  # how depth is scored; empty for class labels

    def fingerprint(self, samples: list[Sample]) -> str:
        preparation = f"{REVISION} {self.settings.size} {self.settings.fit} {self.settings.validation}"
        return fingerprint(samples, preparation + (f" {self.depth['crop']} {self.depth['cap']}" if self.depth else ""))

    def fingerprints(self) -> dict[str, str]:
        return {domain: self.fingerprint(samples) for domain, samples in self.domains.items()}

    def classes(self) -> dict[str, str]:
        """One spelling of each class, by its key."""
        if self.depth:
            return {}
        spellings = sorted({sample.label for samples in self.domains.values() for sample in samples if sample.label})
        classes = dict(sorted({class_key(label): label for label in spellings}.items()))
        if len(classes) == 1:
            raise UserError(
                f"Training needs at least two classes, and the data has: {listed(classes.values())}. "
                "If that is a folder of unlabelled images, prepare with --set folders=domain."
            )
        return classes


@dataclass(frozen=True)
class Origin:
    name: str
    path: str | None = None  # what `--from` named; None for a benchmark's download
    lists: str | None = None

    @contextmanager
    def scan(self, settings: DataSettings) -> Iterator[Scan]:
        """The samples' files last as long as the block."""
        for option, path in (("--from", self.path), ("--lists", self.lists)):
            if path:
                check_exists(Path(path), f"Say where the files of {self.name} are with {option}.")
        with tempfile.TemporaryDirectory(prefix="sdg-") as scratch:
            domains = self._read(Request(Path(self.path) if self.path else None, Path(scratch), settings))
            yield Scan(self.name, settings, domains, _depth_protocol(self.name, settings, domains))

    def stamp(self, settings: DataSettings) -> str | None:
        """A digest of the files' names, sizes and times, for which no image is opened. None if they are away."""
        if any(path and not Path(path).exists() for path in (self.path, self.lists)):
            return None
        digest, count = hashlib.sha256(), 0
        for file in self._files(settings):
            with suppress(OSError, ValueError):  # the scan names a file that is missing
                found = os.stat(file)  # noqa: PTH116
                digest.update(ascii((file, found.st_size, found.st_mtime_ns, found.st_ctime_ns)).encode())
                count += 1
        return digest.hexdigest() if count else None

    def _files(self, settings: DataSettings) -> Iterator[str]:
        """As text, since making a `Path` costs more than the system call."""
        if self.lists:
            yield from map(str, lists_in(Path(self.lists)))
        if not self.path:
            return
        path = Path(self.path)
        if path.is_dir():
            for folder, names in walk(path, on_error=lambda _: None):
                # Each benchmark has files of its own kinds.
                yield from (f"{folder}/{name}" for name in names if self.name in BENCHMARKS or is_data_file(name))
            return
        yield self.path
        with suppress(UserError):  # the scan says what is wrong with it
            yield from listed_images(path, settings)

    def _read(self, request: Request) -> Domains:
        if self.name in BENCHMARKS:
            samples = BENCHMARKS[self.name].read(request)
        elif request.path:
            samples = read_files(request.path, request.scratch, settings=request.settings)
        else:
            raise UserError(
                f"Say where the images of '{self.name}' are with --from PATH. Built in: {listed(BENCHMARKS)}."
            )
        if not samples:
            raise UserError(f"There are no images in {request.path}.")
        if with_comma := {sample.domain for sample in samples if "," in sample.domain}:
            raise UserError(f"--source separates domains with commas, so rename: {' and '.join(sorted(with_comma))}.")
        return by_domain(apply_lists(samples, lists_in(Path(self.lists))) if self.lists else samples)


def _depth_protocol(name: str, settings: DataSettings, domains: Domains) -> dict[str, Any]:
    kinds = {domain: depth.kind for domain, samples in domains.items() if (depth := samples[0].depth)}
    if not kinds:
        return {}
    if not all(sample.depth for samples in domains.values() for sample in samples):
        raise UserError("Some of the images have depth maps and others class labels. Prepare them separately.")
    if settings.fit != "stretch":
        raise UserError(f"Depth is scored over the whole image, so fit cannot be {settings.fit}. Use --size WxH.")
    if settings.depth_scale is None:
        maps = (sample.depth for samples in domains.values() for sample in samples if sample.depth)
        if whole := next((file for file in maps if file.kind == "maps" and holds_whole_numbers(file.path)), None):
            raise UserError(
                f"{whole.path} holds whole numbers, so give the one that means a metre: "
                "--set depth_scale=1000 for millimetres, or depth_scale=256 for maps like KITTI's."
            )
    crop = BENCHMARKS[name].crop if name in BENCHMARKS else "none"
    return {"crop": crop, "cap": settings.depth_cap, "ground_truth": kinds}
