"""The data set of a sweep."""

from filelock import FileLock

from sdg.artifacts.store import StrPath, finished_at, slug
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.origin import Scan
from sdg.datasets.prepared import Dataset, Domain, Split
from sdg.datasets.sample import Sample
from sdg.datasets.settings import DataSettings
from sdg.datasets.versions import current_dataset, dataset_name, read_current
from sdg.display.progress import say
from sdg.jobs.job import Workspace
from sdg.stages.prepare_data.command import (
    data_settings,
    find_origin,
    plan_preparation,
    prepare_data,
    training_defaults,
)
from sdg.stages.sweep.ledger import bookkeeping_folder
from sdg.stages.sweep.preset import Preset


def data_for(
    workspace: Workspace, preset: Preset, path: StrPath | None, lists: StrPath | None, dry_run: bool
) -> Dataset:
    """The current version, prepared again if the preset asks for other settings or its files may have changed."""
    name = dataset_name(workspace, preset.dataset)
    current = read_current(workspace, name)
    settings = data_settings(name, current, preset.data)
    is_ready = current and current.settings == settings.dump() and not (path or lists or current.new_stamp(name))
    if is_ready and (dataset := current_dataset(workspace, name)):
        return dataset
    if not dry_run:
        with FileLock(bookkeeping_folder(workspace) / f"{slug(name)}.lock"):  # another copy of the sweep waits its turn
            return Dataset.of(prepare_data(workspace, name, path, preset.data, lists))
    origin = find_origin(name, current, path, lists)
    if name in BENCHMARKS and not (current or origin.path):
        return _planned_download(name, settings)
    with origin.scan(settings) as scan:
        finished = finished_at(plan_preparation(workspace, origin, scan).folder)
        return Dataset.of(finished) if finished else _planned(scan)


def _planned(scan: Scan) -> Dataset:
    """With the real fingerprints. One image stands for those that the validation split will hold out."""

    def domain(samples: list[Sample]) -> Domain:
        train, test = (sum(split in sample.splits for sample in samples) for split in (Split.TRAIN, Split.TEST))
        given = sum(sample.splits & ~Split.TEST == Split.VALIDATION for sample in samples)
        moved = int(not given and train > 1 and scan.settings.validation > 0)
        counts = len(samples), train - moved, given + moved, test or len(samples)
        return Domain("", scan.fingerprint(samples), *counts, shards=0, is_labelled=samples[0].label is not None)

    say(f"{scan.name} would be prepared first")
    domains = {name: domain(samples) for name, samples in scan.domains.items()}
    task, defaults = "depth" if scan.depth else "classification", training_defaults(scan.name, scan.settings)
    return Dataset(scan.name, scan.settings.size, domains, list(scan.classes().values()), task, defaults)


def _planned_download(name: str, settings: DataSettings) -> Dataset:
    """From the benchmark's known counts, since a dry run fetches no data set."""
    benchmark = BENCHMARKS[name]
    say(f"{name} would be prepared first")
    domains = {
        domain: Domain("", f"planned {domain}", images=count, train=count, validation=1, scored=count, shards=0)
        for domain, count in sorted(benchmark.counts.items())
    }
    return Dataset(name, settings.size, domains, task=benchmark.task, defaults=training_defaults(name, settings))
