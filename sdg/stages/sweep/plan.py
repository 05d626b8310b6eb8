"""A preset as a list of jobs, each after those that it needs."""

from collections.abc import Mapping
from typing import Any

from sdg.core.methods import find_method
from sdg.core.search import SearchSettings
from sdg.errors import UserError, unknown
from sdg.stages.config import Values
from sdg.stages.datasets import Dataset
from sdg.stages.evaluate import plan_evaluation
from sdg.stages.job import Job, Workspace
from sdg.stages.search import plan_search
from sdg.stages.sweep.preset import Experiment, Narrowing, Preset
from sdg.stages.train import DEFAULT_METHOD, plan_training
from sdg.stages.training import MethodRun


def plan(
    workspace: Workspace, preset: Preset, dataset: Dataset, narrowing: Narrowing, overrides: Mapping[str, Any]
) -> list[Job]:
    """Seeds come outermost, so that a sweep stopped halfway already has a whole table."""
    _check_overrides(preset, overrides)
    trainable = [name for name, domain in dataset.domains.items() if domain.train]
    jobs: dict[str, Job] = {}
    for seed in narrowing.seeds or preset.seeds:
        for experiment in preset.experiments:
            for sources in experiment.source_sets(trainable):
                if narrowing.source and set(sources) != set(narrowing.source):
                    continue
                for values in experiment.runs():
                    if not narrowing.method or _method(values) in narrowing.method:
                        data = {"dataset": dataset, "source": sources}
                        chain = _plan_run(workspace, experiment, data, values | {"seed": seed}, overrides)
                        chain.append(plan_evaluation(workspace, chain[-1], dataset))
                        jobs |= {job.id: job for job in chain if job.id not in jobs}
    if not jobs:
        raise UserError("No run of the preset has that --source and --method. Add --dry-run alone to list its runs.")
    return list(jobs.values())


def _plan_run(
    workspace: Workspace, experiment: Experiment, data: Values, values: Values, overrides: Mapping[str, Any]
) -> list[Job]:
    """The training job, after the jobs of its inputs. An input is shared by every seed and row."""
    inputs: list[Job] = []

    def search(run: MethodRun) -> Job:
        network = {key: getattr(run.settings, key) for key in ("backbone", "weights", "size")}
        shared = _known(SearchSettings, experiment.settings) | experiment.search | _known(SearchSettings, overrides)
        inputs.append(plan_search(workspace, data | shared | network))
        return inputs[-1]

    schema = find_method(_method(values)).Settings
    training = plan_training(workspace, data | values | _known(schema, overrides), {"search": search})
    return [*inputs, training]


def _method(values: Values) -> str:
    return values.get("method", DEFAULT_METHOD)


def _known(schema: Any, values: Mapping[str, Any]) -> Values:
    return {name: value for name, value in values.items() if name in schema.model_fields}


def _check_overrides(preset: Preset, overrides: Mapping[str, Any]) -> None:
    """A `--set` value goes to the runs that have that setting, so some run must have it."""
    if "seed" in overrides:
        raise UserError("Choose a sweep's seeds with --seeds.")
    methods = {_method(values) for experiment in preset.experiments for values in experiment.runs()}
    known = {name for method in methods for name in find_method(method).Settings.model_fields}
    for name in overrides:
        if name not in known:
            raise unknown("setting", name, sorted(known))
