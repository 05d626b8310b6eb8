"""`prepare-data`: decode a data set once, into uint8 shards."""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath, slug
from sdg.errors import UserError, listed
from sdg.settings import format_size
from sdg.stages.datasets import KIND, Dataset, Domain, class_key, mark_latest
from sdg.stages.job import Job, Workspace
from sdg.stages.prepare.fingerprint import by_domain, fingerprint
from sdg.stages.prepare.settings import DataSettings
from sdg.stages.prepare.shards import CLASSES_SHOWN, DomainWriter
from sdg.stages.progress import say, track
from sdg.stages.sheets import sheet
from sdg.stages.sources import BENCHMARKS
from sdg.stages.sources.benchmark import Benchmark, Request
from sdg.stages.sources.files import read_files
from sdg.stages.sources.lists import apply_lists
from sdg.stages.sources.sample import Sample

REVISION = 1
SHEET = "contact-sheet.png"


def prepare_data(
    workspace: Workspace,
    name: str,
    path: StrPath | None = None,
    values: Mapping[str, Any] | None = None,
    lists: StrPath | None = None,
) -> Artifact:
    if slug(name) != name:
        raise UserError(f"A data set's name is made of letters, digits, - and _, not '{name}'. Paths go after --from.")
    settings = data_settings(name, values or {})
    with tempfile.TemporaryDirectory(prefix="sdg-") as scratch:
        domains = by_domain(_read(name, Request(_existing(path), Path(scratch), settings), _existing(lists)))
        preparation = f"{REVISION} {settings.size} {settings.fit} {settings.validation}"
        fingerprints = {domain: fingerprint(samples, preparation) for domain, samples in domains.items()}

        def make(draft: Draft) -> None:
            draft.record["from"] = path and str(Path(path).resolve())
            _write(draft, name, settings, domains, fingerprints)

        recipe = Recipe(KIND, REVISION, {"name": name, **settings.dump()}, fingerprints)
        artifact = Job(workspace, recipe, (name, f"{format_size(settings.size)}px"), make).run()
    dataset = Dataset.of(artifact)
    mark_latest(workspace, dataset)
    _summarise(dataset)
    return artifact


def data_settings(name: str, values: Mapping[str, Any]) -> DataSettings:
    return DataSettings.parse(values, {"size": BENCHMARKS[name].size} if name in BENCHMARKS else {})


def _existing(path: StrPath | None) -> Path | None:
    if path is None:
        return None
    if not (expanded := Path(path).expanduser()).exists():
        raise UserError(f"{path} does not exist.")
    return expanded


def _read(name: str, request: Request, lists: Path | None) -> list[Sample]:
    if name in BENCHMARKS:
        samples = BENCHMARKS[name].read(request)
    elif request.path:
        samples = read_files(request.path, request.scratch)
    else:
        raise UserError(f"Say where the images of '{name}' are with --from PATH. Built in: {listed(BENCHMARKS)}.")
    if with_comma := {sample.domain for sample in samples if "," in sample.domain}:
        raise UserError(f"--source separates domains with commas, so rename: {' and '.join(sorted(with_comma))}.")
    return apply_lists(samples, lists) if lists else samples


def _write(
    draft: Draft, name: str, settings: DataSettings, domains: dict[str, list[Sample]], fingerprints: dict[str, str]
) -> None:
    spellings = sorted({sample.label for samples in domains.values() for sample in samples})
    classes = dict(sorted({class_key(label): label for label in spellings}.items()))
    if len(classes) < 2:
        raise UserError(f"Training needs at least two classes, and the data has: {listed(classes.values())}.")
    numbers = {key: number for number, key in enumerate(classes)}
    writers = {domain: DomainWriter(draft, settings, f"domain{n}", numbers) for n, domain in enumerate(domains)}
    with track(f"decoding {name}", sum(map(len, domains.values()))) as advance:
        for domain, writer in writers.items():
            writer.add(domains[domain], advance)

    unreadable = [problem for writer in writers.values() for problem in writer.unreadable]
    if unreadable and (not settings.skip_unreadable or not all(writer.kept for writer in writers.values())):
        fix = "A domain has no image left." if settings.skip_unreadable else "Or add --set skip_unreadable=true."
        raise UserError("\n  ".join([f"{len(unreadable)} files cannot be read. Replace them. {fix}", *unreadable]))

    entries = {domain: writer.finish(fingerprints[domain]) for domain, writer in writers.items()}
    shown = list(classes.values())[:CLASSES_SHOWN]
    rows = [(domain, [writer.examples.get(n) for n in range(len(shown))]) for domain, writer in writers.items()]
    draft.write(SHEET, sheet(rows, shown))
    benchmark = BENCHMARKS.get(name)
    draft.summary |= {
        "task": benchmark.task if benchmark else "classification",
        "size": list(settings.size),
        "classes": list(classes.values()),
        "domains": {domain: asdict(entry) for domain, entry in entries.items()},
        "defaults": dict(benchmark.defaults) if benchmark else {},
        "irregularities": _irregularities(entries, benchmark) if benchmark else [],
        "skipped": unreadable,
    }


def _irregularities(domains: Mapping[str, Domain], benchmark: Benchmark) -> list[str]:
    expected = benchmark.counts
    found = [f"{name} is absent" for name in expected if name not in domains]
    for name, domain in domains.items():
        if name not in expected:
            found.append(f"{name} is not one of its domains")
        elif domain.scored != expected[name] and name not in benchmark.unconfirmed:
            found.append(f"{name} has {domain.scored:,} images, not {expected[name]:,}")
    return found


def _summarise(dataset: Dataset) -> None:
    say(f"{dataset.name}: {len(dataset.classes)} classes ({listed(dataset.classes)})")
    for name, domain in dataset.domains.items():
        say(f"  {name}: {domain.images:,} images, {domain.train:,} to train on and {domain.validation:,} held out")
    if skipped := dataset.artifact.summary["skipped"]:
        say(f"Skipped {len(skipped)} unreadable files: {listed(skipped)}")
    if dataset.irregularities:
        say(f"This is not the standard {dataset.name}: {'; '.join(dataset.irregularities)}. Tables will say so.")
    say(f"Contact sheet: {dataset.artifact.folder / SHEET}")
