"""The base class of training methods. A simple method overrides only `loss`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from sdg.core.data.bank import Batch
from sdg.core.data.colour import with_colours_of
from sdg.core.data.sources import Sources
from sdg.core.engine.learner import Learner
from sdg.core.engine.loop import Engine, Loss
from sdg.core.engine.optim import Group
from sdg.core.engine.selection import Rule, measure_batch_norms, selection_for
from sdg.core.engine.settings import EngineSettings
from sdg.core.networks.architectures import build_network
from sdg.core.networks.backbones.spec import Weights
from sdg.core.networks.network import Blueprint, Head
from sdg.core.tasks import TASKS
from sdg.core.translation.translator import Kind

SMALL_IMAGE = 64  # below this side, methods take the defaults that suit 32 px images


class NetworkSettings(EngineSettings):
    backbone: str = "resnet18"
    """One of `sdg list backbones`."""
    weights: str | None = "pretrained"
    """`pretrained`, `none` for a random start, or a local .safetensors or .pth file."""
    freeze_norms: bool = False
    """Keep batch norm's pretrained statistics. Its scales and shifts still learn."""


class MethodSettings(NetworkSettings):
    cut: str | None = None
    """The block after which styles are removed. Any method can have one."""
    selection: Rule = "last"
    """Which weights to keep: `last`, the best on source `validation`, an `average`, or `swad`."""

    @property
    def needs_cut(self) -> bool:
        """Whether a search must supply the cut when `cut` names none."""
        return False

    @property
    def translations_needed(self) -> "TranslationSettings | None":
        """How the source images are to be translated into each other's domains, if they are."""
        return None

    @property
    def extra_weights(self) -> dict[str, str]:
        """Other pretrained networks: the setting that names each, and its default Hugging Face repository."""
        return {}


class TranslationSettings(MethodSettings):
    translator: Kind = "cyclegan"
    """Which artifacts of `train-cyclegan` to use: `cyclegan` or `stargan`."""
    live: bool = False
    """Translate at every step, instead of once into a cached artifact. Slower, and needs no disk."""

    @property
    def translations_needed(self) -> "TranslationSettings | None":
        return self


class Method(Learner):
    # Raise it when a change alters results, so that finished runs are not reused.
    revision: ClassVar[int] = 1
    head: ClassVar[Head] = "linear"
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    fewest_sources: ClassVar[int] = 1
    # The families of `shifts.SHIFTS` that it makes or imitates, which `evaluate`'s proxy leaves out. None is unknown.
    trains_on: ClassVar[tuple[str, ...] | None] = None
    featured: ClassVar[bool] = False  # whether sweeps and reports lead with its training images

    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    settings: MethodSettings

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        """Defaults that depend on the image size."""
        return {}

    @classmethod
    def shifts_trained_on(cls, settings: Mapping[str, Any]) -> tuple[str, ...] | None:
        """`trains_on`, for a run with these recorded settings."""
        return cls.trains_on

    def __init__(self, settings: MethodSettings, sources: Sources, weights: Weights | None) -> None:
        super().__init__()
        self.settings, self.sources = settings, sources
        blueprint = Blueprint(
            backbone=settings.backbone, size=settings.size, classes=sources.classes, cuts=self.cuts(), head=self.head
        )
        self.network = build_network(blueprint, weights)
        self.network.frozen_norms = settings.freeze_norms and bool(settings.weights)
        self.task = TASKS[self.network.backbone.task]
        self.selection = selection_for(settings.selection, self.network, self.task.criterion, settings.validations)
        self.setup()

    def cuts(self) -> tuple[str, ...]:
        return (self.settings.cut,) if self.settings.cut else ()

    def setup(self) -> None:
        """Build the modules and buffers that the method needs besides the network."""

    def load_extra(self, name: str, weights: Weights | None) -> None:
        """Receives each of `extra_weights`, right after construction."""

    def groups(self) -> dict[str, Group]:
        return {"model": Group(self.parameters())}

    def start(self, engine: Engine) -> None:
        if self.network.destylizers and self.settings.weights:
            self.network.match_styles(engine.batch().images)

    def step(self, engine: Engine) -> None:
        engine.update("model", self.loss, self.batch(engine))

    def batch(self, engine: Engine) -> Batch:
        return engine.batch()

    def loss(self, batch: Batch) -> Loss:
        return self.task.loss(self.network(self.inputs(batch)), batch.labels)

    def inputs(self, batch: Batch) -> Tensor:
        """The images that the network is trained on, from which its batch norms are measured again."""
        return batch.images

    def restyled(self, originals: Tensor, changed: Tensor) -> Tensor:
        """Every restyled image goes through here, so that `recolour=false` holds for every method."""
        return changed if self.settings.recolour else with_colours_of(originals, changed)

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        """Labelled rows of images that show what the method makes of the batch."""
        return []

    def after_step(self, engine: Engine) -> None:
        self.selection.after_step(self.network, engine.progress)

    def validate(self, engine: Engine) -> dict[str, float]:
        scores = self.score()
        self.selection.after_validation(self.network, scores)
        return scores

    def score(self) -> dict[str, float]:
        return self.task.validate(self.network, self.sources.validation_batches(self.network))

    def finish(self, engine: Engine) -> None:
        self.selection.apply_to(self.network)
        if self.selection.averages and not self.network.frozen_norms:
            # A tenth of the run keeps the cost small, within bounds for very short and very long runs.
            batches = min(500, max(10, self.settings.steps // 10))
            with engine.autocast():
                norms = self.network.batch_norms()
                measure_batch_norms(norms, lambda: self.network.run(self.inputs(self.batch(engine))), batches)
