"""Reading `--from` for its images alone, and decoding them as the teacher's images were."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.files import check_exists
from sdg.artifacts.kinds import UNLABELLED_IMAGES, DataSummary
from sdg.artifacts.manifest import Recipe
from sdg.datasets.fingerprint import by_domain, fingerprint
from sdg.datasets.formats.archive import is_archive, unpack
from sdg.datasets.formats.files import read_files
from sdg.datasets.formats.folder import as_text, images_in, list_files
from sdg.datasets.prepared import Dataset
from sdg.datasets.sample import Sample
from sdg.datasets.settings import OFF, DataSettings
from sdg.datasets.unlabelled import DOMAIN
from sdg.display.progress import track
from sdg.display.text import printable
from sdg.errors import UserError
from sdg.jobs.job import Job, Workspace
from sdg.stages.prepare_data.shards import DomainWriter

REVISION = 1


@dataclass(frozen=True)
class Unlabelled:
    """Images that are kept under the root, or the job that will keep them."""

    origin: Artifact | Job
    count: int

    @classmethod
    def kept(cls, artifact: Artifact) -> Unlabelled:
        return cls(artifact, Dataset.of(artifact).domains[DOMAIN].images)

    def prepare(self) -> Artifact:
        return self.origin.run(wait=True) if isinstance(self.origin, Job) else self.origin


@contextmanager
def scan_unlabelled(workspace: Workspace, path: Path, name: str, decoding: Mapping[str, Any]) -> Iterator[Unlabelled]:
    """The id and the order come from the files' content, so no name of a file or a folder can affect the student."""
    check_exists(path)
    with TemporaryDirectory(prefix="sdg-") as scratch:
        distinct = {sample.digest: sample for sample in by_domain(_read(path, Path(scratch)))[DOMAIN]}
        samples = [distinct[digest] for digest in sorted(distinct)]
        digest = fingerprint([replace(sample, name="") for sample in samples], "")
        settings = DataSettings.parse(decoding)

        def make(draft: Draft) -> DataSummary:
            draft.record["from"] = str(path.resolve())
            return _write(draft, samples, settings, digest)

        recipe = Recipe(UNLABELLED_IMAGES.name, REVISION, {"name": name, **decoding}, {DOMAIN: digest})
        yield Unlabelled(Job(workspace, recipe, (name, "images"), make), len(samples))


def _read(path: Path, scratch: Path) -> list[Sample]:
    folder = path
    if is_archive(path.name) and path.is_file():
        unpack(path, folder := scratch)
    if folder.is_dir() and (images := images_in(list_files(folder))):
        return [Sample(DOMAIN, None, as_text("/".join(parts)), file) for file, parts in images.items()]
    if folder.is_dir() and not list_files(folder):
        raise UserError(f"There are no images under {path}.")
    # Tables and archives that name or hold the images.
    samples = read_files(folder, scratch, settings=DataSettings.parse({"label_column": OFF}))
    return [Sample(DOMAIN, None, sample.name, sample.image) for sample in samples]


def _write(draft: Draft, samples: list[Sample], settings: DataSettings, digest: str) -> DataSummary:
    writer = DomainWriter(draft, settings, "domain0", {})
    with track("decoding the unlabelled images", len(samples)) as advance:
        writer.add(samples, advance)
    if unreadable := sorted(printable(problem.removeprefix(f"{DOMAIN}/")) for problem in writer.unreadable):
        raise UserError("\n  ".join([f"{len(unreadable)} files cannot be read. Replace or remove them.", *unreadable]))
    scale = writer.surveyed.scale
    return {
        "task": "classification",
        "size": list(settings.size),
        "classes": [],
        "domains": {DOMAIN: asdict(writer.finish(digest, is_benchmark=False))},
        "defaults": {},
        "irregularities": [],
        "skipped": [],
        "findings": [],
        "scales": {DOMAIN: scale.dump()} if scale else {},
    }
