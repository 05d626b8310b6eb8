import json
import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import AUDIT, CONTACT_SHEET, DATA, DataSummary
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath, slug
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.benchmarks.benchmark import Request
from sdg.datasets.fingerprint import by_domain, fingerprint
from sdg.datasets.formats.files import read_files
from sdg.datasets.formats.lists import apply_lists, lists_in
from sdg.datasets.prepared import Dataset, class_key, mark_latest
from sdg.datasets.sample import Sample
from sdg.datasets.settings import DataSettings
from sdg.display.progress import track
from sdg.errors import UserError, listed
from sdg.jobs.job import Job, Workspace
from sdg.settings import format_size
from sdg.stages.prepare_data.audit import audit, findings
from sdg.stages.prepare_data.shards import DomainWriter
from sdg.stages.prepare_data.split import check_groups
from sdg.stages.prepare_data.summary import contact_sheet, summarise

REVISION = 1

Domains = dict[str, list[Sample]]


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
        domains = _read(name, Request(_existing(path), Path(scratch), settings), _existing(lists))
        depth = _depth_protocol(name, settings, domains)
        preparation = f"{REVISION} {settings.size} {settings.fit} {settings.validation}"
        preparation += f" {depth['crop']} {depth['cap']}" if depth else ""
        fingerprints = {domain: fingerprint(samples, preparation) for domain, samples in domains.items()}

        def make(draft: Draft) -> DataSummary:
            draft.record["from"] = path and str(Path(path).resolve())
            return _write(draft, name, settings, domains, fingerprints, depth)

        recipe = Recipe(DATA.name, REVISION, {"name": name, **settings.dump()}, fingerprints)
        artifact = Job(workspace, recipe, (name, f"{format_size(settings.size)}px"), make).run()
    dataset = Dataset.of(artifact)
    mark_latest(workspace, dataset)
    summarise(dataset)
    return artifact


def data_settings(name: str, values: Mapping[str, Any]) -> DataSettings:
    benchmark = BENCHMARKS.get(name)
    return DataSettings.parse(values, {"size": benchmark.size, **benchmark.preparation} if benchmark else {})


def _existing(path: StrPath | None) -> Path | None:
    if path is None:
        return None
    expanded = Path(path).expanduser()
    if not expanded.exists():
        raise UserError(f"{path} does not exist.")
    return expanded


def _read(name: str, request: Request, lists: Path | None) -> Domains:
    if name in BENCHMARKS:
        samples = BENCHMARKS[name].read(request)
    elif request.path:
        samples = read_files(request.path, request.scratch, per_metre=request.settings.depth_scale)
    else:
        raise UserError(f"Say where the images of '{name}' are with --from PATH. Built in: {listed(BENCHMARKS)}.")
    if not samples:
        raise UserError(f"There are no images in {request.path}.")
    if with_comma := {sample.domain for sample in samples if "," in sample.domain}:
        raise UserError(f"--source separates domains with commas, so rename: {' and '.join(sorted(with_comma))}.")
    domains = by_domain(apply_lists(samples, lists_in(lists)) if lists else samples)
    for members in domains.values():
        check_groups(members)
    return domains


def _depth_protocol(name: str, settings: DataSettings, domains: Domains) -> dict[str, Any]:
    """How depth is scored on this data; empty if it has class labels."""
    kinds = {domain: depth.kind for domain, samples in domains.items() if (depth := samples[0].depth)}
    if not kinds:
        return {}
    if not all(sample.depth for samples in domains.values() for sample in samples):
        raise UserError("Some of the images have depth maps and others class labels. Prepare them separately.")
    if settings.fit != "stretch":
        raise UserError(f"Depth is scored over the whole image, so fit cannot be {settings.fit}. Use --size WxH.")
    crop = BENCHMARKS[name].crop if name in BENCHMARKS else "none"
    return {"crop": crop, "cap": settings.depth_cap, "ground_truth": kinds}


def _write(
    draft: Draft,
    name: str,
    settings: DataSettings,
    domains: Domains,
    fingerprints: dict[str, str],
    depth: dict[str, Any],
) -> DataSummary:
    classes = {} if depth else _classes(domains)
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
    names, benchmark = list(classes.values()), BENCHMARKS.get(name)
    report = audit(writers, names)
    draft.write(AUDIT, json.dumps(report, indent=1))
    draft.write(CONTACT_SHEET, contact_sheet(writers, names))
    summary: DataSummary = {
        "task": "depth" if depth else "classification",
        "size": list(settings.size),
        "classes": names,
        "domains": {domain: asdict(entry) for domain, entry in entries.items()},
        "defaults": {**(benchmark.defaults if benchmark else {}), **settings.training_defaults},
        "irregularities": benchmark.irregularities(entries) if benchmark else [],
        "skipped": unreadable,
        "findings": findings(report),
    }
    if depth:
        summary["depth"] = depth
        summary["depth_ranges"] = {domain: list(writer.depth_range) for domain, writer in writers.items()}
    return summary


def _classes(domains: Domains) -> dict[str, str]:
    """One spelling of each class, by its key."""
    spellings = sorted({sample.label for samples in domains.values() for sample in samples})
    classes = dict(sorted({class_key(label): label for label in spellings}.items()))
    if len(classes) < 2:
        raise UserError(f"Training needs at least two classes, and the data has: {listed(classes.values())}.")
    return classes
