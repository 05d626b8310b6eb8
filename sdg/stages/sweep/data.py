"""The data set of a sweep."""

from filelock import FileLock

from sdg.artifacts.store import StrPath, slug
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.prepared import Dataset, Domain, find_dataset, versions
from sdg.display.progress import say
from sdg.jobs.job import Workspace
from sdg.stages.prepare_data.command import data_settings, prepare_data
from sdg.stages.sweep.ledger import bookkeeping_folder
from sdg.stages.sweep.preset import Preset


def data_for(
    workspace: Workspace, preset: Preset, path: StrPath | None, lists: StrPath | None, dry_run: bool
) -> Dataset:
    """A version that is already prepared as the preset asks. Files that are named are always prepared."""
    name, settings = preset.dataset, data_settings(preset.dataset, preset.data)
    asked = {key: value for key, value in settings.dump().items() if key in preset.data}
    ready = [dataset for dataset in versions(workspace, name) if asked.items() <= dataset.artifact.settings.items()]
    if ready and (dry_run or not (path or lists)):
        return ready[0]
    if not dry_run:
        with FileLock(bookkeeping_folder(workspace) / f"{slug(name)}.lock"):  # another copy of the sweep waits its turn
            return Dataset.of(prepare_data(workspace, name, path, preset.data, lists))
    if name not in BENCHMARKS:
        return find_dataset(workspace, name)
    say(f"{name} would be prepared first")
    benchmark = BENCHMARKS[name]
    domains = {
        domain: Domain("", f"planned {domain}", images=count, train=count, validation=1, scored=count, shards=0)
        for domain, count in sorted(benchmark.counts.items())
    }
    return Dataset(name, settings.size, domains, task=benchmark.task, defaults=dict(benchmark.defaults))
