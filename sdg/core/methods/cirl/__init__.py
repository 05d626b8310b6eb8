import math
from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from sdg.core.data.augment import uniform
from sdg.core.data.bank import Batch
from sdg.core.data.shifts import RESTYLING
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.losses import factorisation, reverse_gradient
from sdg.core.method import SMALL_IMAGE, Method, MethodSettings
from sdg.core.methods.cirl.masker import Masker
from sdg.settings import Fraction


class CirlSettings(MethodSettings):
    amplitude_mix: Fraction = 1.0
    """Largest share of an image's Fourier amplitudes that comes from another image."""
    factorisation: float = Field(5.0, ge=0)
    """Weight of the loss that makes feature dimensions invariant to that change, and independent."""
    superior: float = Field(0.6, gt=0, le=1)
    """The masker's draws, as a share of the feature dimensions."""
    masker_width: int = Field(2048, gt=0)
    """Width of the masker's hidden layers. Below 64 px the default is 512."""
    warm_up: Fraction = 0.1
    """Share of the run in which nothing is masked and the factorisation's weight rises."""


class Cirl(Method):
    """Learns features that ignore Fourier amplitudes, are independent, and are each of use (Lv et al. 2022)."""

    Settings = CirlSettings
    settings: CirlSettings
    replayable = splittable = True
    trains_on = RESTYLING

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        return {"masker_width": 512} if min(size) < SMALL_IMAGE else {}

    def setup(self) -> None:
        width = self.network.width
        self.masker = Masker(width, self.settings.masker_width, draws=math.ceil(self.settings.superior * width))
        self.inferior_head = nn.Linear(width, len(self.sources.classes))

    def phase(self, engine: Engine) -> float:
        """How much of the warm-up is done."""
        return engine.progress / self.settings.warm_up if engine.progress < self.settings.warm_up else 1.0

    def step(self, engine: Engine) -> None:
        engine.update("model", self.causal_loss, engine.batch(), engine.phase)

    def causal_loss(self, batch: Batch, warm_up_done: float) -> dict[str, Tensor]:
        features, labels = self.network.run(self.inputs(batch)), batch.labels.repeat(2)
        superior = inferior = features
        if warm_up_done == 1:
            mask = self.masker(features.detach())
            # The masker helps the first classifier and hinders the second; the backbone helps both.
            superior, inferior = _masked(features, mask), _masked(features, 1 - reverse_gradient(mask))
        # The sigmoid ramp-up of Laine and Aila (2017), from nearly 0 to 1.
        weight = self.settings.factorisation * math.exp(-5 * (1 - warm_up_done) ** 2)
        terms = {
            "superior": self.task.loss(self.network.head(superior), labels) / 2,
            "inferior": self.task.loss(self.inferior_head(inferior), labels) / 2,
        }
        changed, original = map(processes.whole, features.chunk(2))
        return terms | {"factorisation": weight * factorisation(changed, original)}

    def inputs(self, batch: Batch) -> Tensor:
        return torch.cat([self.intervene(batch.images), batch.images])

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return [("amplitudes mixed", self.intervene(batch.images)) for _ in range(2)]

    def intervene(self, images: Tensor) -> Tensor:
        partners = torch.randperm(len(images), device=images.device)
        mixed = mix_amplitudes(images, partners, uniform(images, high=self.settings.amplitude_mix))
        return self.restyled(images, mixed.clamp(0, 1))


def _masked(features: Tensor, mask: Tensor) -> Tensor:
    """Rescaled as dropout is, because prediction uses no mask."""
    return features * mask / processes.mean(mask.detach().mean())


def mix_amplitudes(images: Tensor, partners: Tensor, share: Tensor) -> Tensor:
    """Each image keeps its phases, and takes its share of its partner's amplitudes."""
    spectrum = torch.fft.rfft2(images)
    amplitude = spectrum.abs()
    return torch.fft.irfft2(torch.polar(amplitude.lerp(amplitude[partners], share), spectrum.angle()), images.shape[2:])
