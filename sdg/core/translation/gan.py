"""What CycleGAN and StarGAN training share: settings, the held-out cycle error, and the checks for failure."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.colour import grey
from sdg.core.data.sources import Sources
from sdg.core.engine.history import Diverged
from sdg.core.engine.learner import Learner
from sdg.core.engine.loop import Engine
from sdg.core.engine.settings import EngineSettings
from sdg.core.translation.translator import Kind, Translator, TranslatorBlueprint, targets_of

HELD_OUT = 32  # images of each domain
COLLAPSED_BELOW = 0.1  # variety among translations, as a share of that among real images
INVERTED_BELOW = -0.3  # correlation between the brightness of an image and of its translation
# Instance norm has huge gradients on a nearly blank image, and one such step would stall Adam for thousands more.
LARGEST_GRADIENT = 1000.0


class GanSettings(EngineSettings):
    translator: Kind = "cyclegan"
    """`cyclegan` for one model per pair of sources, or `stargan` for one model for them all."""
    scale: Literal["compact", "published"] = "compact"
    """Whose defaults to use: sdg's `compact` ones, or the `published` ones, which take days to train."""
    epochs: int | None = Field(None, gt=0)
    """Train for this many passes over the largest domain, in place of `steps`."""
    width: int = Field(32, gt=0)
    """Channels of the first layer, in generators and discriminators."""
    blocks: int = Field(6, gt=0)
    """Residual blocks in a generator."""
    cycle: float = Field(10.0, ge=0)
    """Weight of the error of translating there and back."""
    identity: float = Field(5.0, ge=0)
    """CycleGAN: weight of the change to an image that is already in the domain it is translated into."""
    pool: int = Field(50, ge=0)
    """CycleGAN: how many earlier translations each discriminator may be shown."""
    critic_steps: int = Field(5, gt=0)
    """StarGAN: updates of the critic for each one of the generator."""


class Gan(Learner):
    revision: ClassVar[int] = 1
    scales: ClassVar[Mapping[str, Mapping[str, Any]]]
    DEFAULTS: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adam",
        "momentum": 0.5,
        "weight_decay": 0,
        "schedule": "linear",
    }
    first_cycle_error: Tensor

    def __init__(self, settings: GanSettings, sources: Sources) -> None:
        super().__init__()
        self.settings, self.sources = settings, sources
        shape = {name: getattr(settings, name) for name in ("size", "width", "blocks")}
        self.translator = Translator(TranslatorBlueprint(kind=settings.translator, domains=sources.names, **shape))
        self.register_buffer("first_cycle_error", torch.zeros(()))

    def start(self, engine: Engine) -> None:
        with engine.evaluating():
            self.first_cycle_error.fill_(self.validate(engine)["cycle_error"])

    def validate(self, engine: Engine) -> dict[str, float]:
        errors = [F.l1_loss(back, images) for images, _, back in round_trips(self.translator, self.sources).values()]
        return {"cycle_error": torch.stack(errors).mean().item()}

    def check_result(self, engine: Engine) -> None:
        if not math.isfinite(engine.history.rows[-1]["validation/cycle_error"]):
            raise Diverged("the cycle error", engine.step)


def held_out(sources: Sources, domain: str) -> Tensor:
    """Validation images spread over the domain's classes, or training images if it has too few."""
    number = sources.names.index(domain)
    rows = sources.rows_of(number, sources.validation)
    rows = rows if len(rows) > 1 else sources.rows_of(number, sources.train)
    return sources.bank.batch(rows[np.linspace(0, len(rows) - 1, min(HELD_OUT, len(rows))).astype(int)]).images


@torch.no_grad()
def round_trips(translator: Translator, sources: Sources) -> dict[tuple[str, str], tuple[Tensor, Tensor, Tensor]]:
    """For each direction: held-out images, their translations, and those translated back."""
    trips = {}
    for source in translator.domains:
        images = held_out(sources, source)
        for target in targets_of(source, translator.domains):
            there = translator(images, target)
            trips[source, target] = images, there, translator(there, source)
    return trips


def faults(images: Tensor, translations: Tensor, real_targets: Tensor) -> list[str]:
    def variety(batch: Tensor) -> Tensor:
        return batch.std(0, correction=0).mean()

    def shading(batch: Tensor) -> Tensor:
        brightness = grey(batch).flatten(1)
        return brightness - brightness.mean(1, keepdim=True)

    collapsed = variety(translations) < COLLAPSED_BELOW * variety(real_targets)
    inverted = F.cosine_similarity(shading(images), shading(translations)).mean() < INVERTED_BELOW
    checks = {"has collapsed to one image": collapsed, "inverts light and dark": inverted}
    return [fault for fault, is_found in checks.items() if is_found]
