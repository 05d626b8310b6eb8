"""A preset as a list of items, each after those that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sdg.datasets.prepared import Dataset, spelt_as_in
from sdg.errors import UserError, unknown
from sdg.jobs.job import Workspace
from sdg.stages.sweep.preset import Experiment, Narrowing, Preset
from sdg.stages.sweep.tuning import Choice, Space
from sdg.stages.sweep.work_items import Run, WorkItem, fields_of
from sdg.stages.train.command import method_of


def plan(
    workspace: Workspace, preset: Preset, dataset: Dataset, narrowing: Narrowing, overrides: Mapping[str, Any]
) -> list[WorkItem]:
    """Seeds come outermost, so that a sweep stopped halfway already has a whole table."""
    if "seed" in overrides:
        raise UserError("Choose a sweep's seeds with --seeds.")
    _check_names(list(overrides), preset.experiments)
    for experiment in preset.experiments:
        _check_names([*experiment.choose, *experiment.random], [experiment])

    def seeds_of(experiment: Experiment) -> tuple[int, ...]:
        return narrowing.seeds or experiment.seeds or preset.seeds

    def spelt(names: Sequence[str]) -> list[str]:
        return [spelt_as_in(dataset.domains, name) for name in names]

    trainable = [name for name in dataset.labelled if dataset.domains[name].train]
    if not trainable:
        raise UserError(f"A sweep needs labelled training images, and {dataset.name} has none.")
    rows = [
        Run(experiment, dataset, sources, values | {"seed": seed}, overrides)
        for seed in dict.fromkeys(seed for experiment in preset.experiments for seed in seeds_of(experiment))
        for experiment in preset.experiments
        if seed in seeds_of(experiment)
        for sources in map(spelt, experiment.source_sets(trainable))
        if not narrowing.source or set(sources) == set(spelt(narrowing.source))
        for values in experiment.runs()
        if not narrowing.method or method_of(values) in narrowing.method
    ]
    if not rows:
        raise UserError("No run of the preset has that --source and --method. Add --dry-run alone to list its runs.")
    return list({item.id: item for row in rows for item in _work_items(workspace, row)}.values())


def _work_items(workspace: Workspace, row: Run) -> Iterator[WorkItem]:
    space, trials = Space(row), dict[str, WorkItem]()
    for run in space.trials():
        *inputs, training, evaluation = run.jobs(workspace)
        yield from (WorkItem.of(job, run) for job in inputs)
        yield trials.setdefault(training.id, WorkItem.of(training, run))
    yield Choice.among(list(trials.values()), evaluation, row) if space.names else WorkItem.of(evaluation, row)


def _check_names(names: Sequence[str], experiments: Sequence[Experiment]) -> None:
    """A value that is set or tuned goes to the runs that have that setting, so some run must have it."""
    if not names:
        return
    known = {name for experiment in experiments for values in experiment.runs() for name in fields_of(values)}
    for name in names:
        if name not in known:
            raise unknown("setting", name, sorted(known))
