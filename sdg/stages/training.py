"""What every training command does alike: resolve the data and the settings, and set up the engine."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sdg.artifacts.draft import Draft
from sdg.core.data.sources import Sources
from sdg.core.engine.device import select_device
from sdg.core.engine.learner import Learner
from sdg.core.engine.loop import Engine
from sdg.core.engine.settings import EngineSettings
from sdg.core.method import Method, MethodSettings
from sdg.core.networks.backbones import find_backbone
from sdg.errors import UserError, listed, unknown
from sdg.settings import split_commas
from sdg.stages.banks import load_sources, made_up_sources
from sdg.stages.config import Values
from sdg.stages.datasets import Dataset, find_dataset
from sdg.stages.fit import seconds_per_step
from sdg.stages.job import Workspace
from sdg.stages.weights import StartingWeights

_step_times: dict[str, float] = {}


@dataclass
class TrainingData:
    """The source domains of a run. Nothing that trains is handed any other domain."""

    workspace: Workspace
    dataset: Dataset
    domains: tuple[str, ...]

    @classmethod
    def take_from(cls, values: Values, workspace: Workspace) -> "TrainingData":
        """Removes `dataset` and `source` from the values."""
        names = [str(name) for name in split_commas(values.pop("source", None) or ())]
        dataset = find_dataset(workspace, values.pop("dataset", None), names)
        return cls(workspace, dataset, dataset.check_sources(names))

    @property
    def place(self) -> tuple[str, str]:
        return self.dataset.name, "+".join(self.domains)

    @property
    def fingerprints(self) -> dict[str, str]:
        return self.dataset.fingerprints(self.domains)

    @property
    def defaults(self) -> Values:
        return {"size": self.dataset.size, **self.dataset.defaults}

    def describe(self) -> Values:
        return {"dataset": self.dataset.name, "source": list(self.domains)}

    def command(self, name: str, *options: str) -> str:
        """A command line for the same data and root, ready to paste."""
        data = ("--source", ",".join(self.domains), "--dataset", self.dataset.name)
        return shlex.join(["sdg", name, *options, *data, "--root", str(self.workspace.root)])

    def load(self, size: tuple[int, int]) -> Sources:
        return load_sources(self.dataset, self.domains, size, select_device(self.workspace.device))

    def estimate(self, name: str, settings: EngineSettings, build: Callable[[Sources], Learner]) -> float:
        """Seconds for all the steps, from timing a few on noise. Runs that cost the same share a measurement."""
        key = repr((name, self.workspace.device, len(self.domains), settings.dump() | {"seed": 0, "lr": 0}))
        if key not in _step_times:
            sources = made_up_sources(self.dataset, self.domains, settings.size, select_device(self.workspace.device))
            sources.bank.views = [sources.bank.images] * (len(self.domains) - 1)
            _step_times[key] = seconds_per_step(Engine(lambda: build(sources), settings, sources))
        return _step_times[key] * settings.steps


class MethodRun:
    """A method with its settings resolved for some data."""

    def __init__(self, name: str, method: type[Method], data: TrainingData, values: Mapping[str, Any]) -> None:
        self.name, self.method, self.data = name, method, data
        basics = MethodSettings.parse(
            {}, data.defaults, {key: values[key] for key in ("backbone", "size") if key in values}
        )
        self.backbone = find_backbone(basics.backbone)
        self._defaults = (self.backbone.defaults, method.defaults(basics.size), data.defaults)
        self.settings: Any = method.Settings.parse(values, *self._defaults)
        self.weights = StartingWeights(self.settings.weights, self.backbone)
        self.extras = {
            name: StartingWeights(getattr(self.settings, name), replace(self.backbone, pretrained=repository), name)
            for name, repository in method.extra_weights(self.settings).items()
        }
        self._check()

    @property
    def all_weights(self) -> dict[str, StartingWeights]:
        return {"weights": self.weights, **self.extras}

    def _check(self) -> None:
        dataset, settings, count = self.data.dataset, self.settings, len(self.data.domains)
        if self.backbone.task != dataset.task:
            raise UserError(
                f"{dataset.name} is {dataset.task} data, and {settings.backbone} is for {self.backbone.task}."
            )
        if dataset.task not in self.method.tasks:
            raise UserError(f"{self.name} cannot train on {dataset.task} data.")
        if count < self.method.fewest_sources:
            raise UserError(
                f"{self.name} needs at least {self.method.fewest_sources} source domains, as in --source a,b. "
                f"{dataset.name} has: {listed(dataset.domains)}. For one source, use --method stydesty."
            )
        if count < 2 and self.method.needs_translations(settings):
            raise UserError("Translations need at least 2 source domains, as in --source a,b.")
        held_out = sum(dataset.domains[name].validation for name in self.data.domains)
        if settings.selection in ("validation", "swad") and not held_out:
            raise UserError(f"selection={settings.selection} needs held-out source images, and there are none.")
        if settings.cut:
            self.check_cut(settings.cut)
        self.backbone.check_size(settings.backbone, settings.size, [settings.cut] if settings.cut else [])

    def check_cut(self, cut: str) -> None:
        usable = self.backbone.usable_cuts
        if cut in self.backbone.collapsing_cuts:
            raise UserError(
                f"The cut '{cut}' comes right before global average pooling, where removing the style gives "
                f"every image the same features. Choose from: {listed(usable, 30)}."
            )
        if cut not in usable:
            raise unknown(f"{self.settings.backbone} cut", cut, usable)

    def resolve(self, **changes: Any) -> Any:
        """The settings with what was left open filled in."""
        weights = self.settings.weights if self.weights.identity else None
        return self.method.Settings.parse(self.settings.dump() | {"weights": weights} | changes)

    def describe(self) -> Values:
        """The settings for a recipe."""
        return self.data.describe() | self.settings.dump() | {name: w.identity for name, w in self.all_weights.items()}

    def departures(self) -> Values:
        """The settings that are not at their defaults."""
        defaults = self.method.Settings.parse({}, *self._defaults).dump()
        return {name: value for name, value in self.settings.dump().items() if (name, value) not in defaults.items()}

    def engine(self, draft: Draft, settings: MethodSettings, sources: Sources) -> Engine:
        draft.record["dataset"] = self.data.dataset.artifact.id
        if paths := {name: str(weights.path) for name, weights in self.all_weights.items() if weights.path}:
            draft.record["paths"] = paths
        states = {name: weights.load() for name, weights in self.all_weights.items()}

        def build() -> Method:
            method = self.method(settings, sources, states["weights"])
            for name in self.extras:
                method.load_extra(name, states[name])
            return method

        try:
            return Engine(build, settings, sources)
        except RuntimeError as error:
            if "state_dict" not in str(error):
                raise
            detail = str(error).splitlines()[1].strip()[:200]
            raise UserError(f"weights={settings.weights} does not fit {settings.backbone}. {detail}") from None

    def estimate(self, settings: MethodSettings) -> float:
        return self.data.estimate(self.name, settings, lambda sources: self.method(settings, sources, None))
