"""A preset as a list of jobs, each after those that it needs."""

from collections.abc import Mapping
from typing import Any

from sdg.core.search import SearchSettings
from sdg.errors import UserError, unknown
from sdg.stages.config import Values
from sdg.stages.datasets import Dataset
from sdg.stages.evaluate import plan_evaluation
from sdg.stages.job import Job, Workspace
from sdg.stages.methods import load_method
from sdg.stages.search import plan_search
from sdg.stages.sweep.preset import Experiment, Narrowing, Preset
from sdg.stages.train import DEFAULT_METHOD, Supplier, plan_training
from sdg.stages.training import MethodRun
from sdg.stages.translators import plan_translators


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
                        chain = _Planner(workspace, experiment, data, overrides).jobs(values | {"seed": seed})
                        jobs |= {job.id: job for job in chain if job.id not in jobs}
    if not jobs:
        raise UserError("No run of the preset has that --source and --method. Add --dry-run alone to list its runs.")
    return list(jobs.values())


class _Planner(Supplier):
    """Plans one run with its inputs. An input has its own seed, so every seed and row shares it."""

    def __init__(
        self, workspace: Workspace, experiment: Experiment, data: Values, overrides: Mapping[str, Any]
    ) -> None:
        self.workspace, self.experiment, self.data, self.overrides = workspace, experiment, data, overrides
        self.inputs: list[Job] = []

    def jobs(self, values: Values) -> list[Job]:
        own = _known(load_method(_method(values)).method.Settings, self.overrides)
        training = plan_training(self.workspace, self.data | values | own, self)
        return [*self.inputs, training, plan_evaluation(self.workspace, training, self.data["dataset"])]

    def search(self, run: MethodRun) -> Job:
        shared = _known(SearchSettings, self.experiment.settings) | self.experiment.search
        network = {key: getattr(run.settings, key) for key in ("backbone", "weights", "size")}
        values = shared | _known(SearchSettings, self.overrides) | network | {"selection": "last"}
        self.inputs.append(plan_search(self.workspace, self.data | values))
        return self.inputs[-1]

    def translators(self, run: MethodRun) -> list[Job]:
        values = self.experiment.translators | {"translator": run.settings.translator}
        values |= {key: self.overrides[key] for key in ("steps", "size", "precision") if key in self.overrides}
        jobs = plan_translators(self.workspace, self.data | values)
        self.inputs += jobs
        return jobs


def _method(values: Values) -> str:
    return str(values.get("method", DEFAULT_METHOD))


def _known(schema: Any, values: Mapping[str, Any]) -> Values:
    return {name: value for name, value in values.items() if name in schema.model_fields}


def _check_overrides(preset: Preset, overrides: Mapping[str, Any]) -> None:
    """A `--set` value goes to the runs that have that setting, so some run must have it."""
    if "seed" in overrides:
        raise UserError("Choose a sweep's seeds with --seeds.")
    methods = {_method(values) for experiment in preset.experiments for values in experiment.runs()}
    known = {name for method in methods for name in load_method(method).method.Settings.model_fields}
    for name in overrides:
        if name not in known:
            raise unknown("setting", name, sorted(known))
