from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sdg.core.data.augment import augment
from sdg.core.data.bank import Batch, send
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.method import Method, MethodSettings
from sdg.core.translation.translator import Kind


class CycleMixSettings(MethodSettings):
    translator: Kind = "cyclegan"
    """Which artifacts of `train-cyclegan` to use: `cyclegan` or `stargan`."""
    live: bool = False
    """Translate at every step, instead of once into a cached artifact. Slower, and needs no disk."""


class CycleMix(Method):
    """Blend images with their translations into the other source domains (Ballas and Diou 2024)."""

    Settings = CycleMixSettings
    tasks = ("classification", "depth")
    fewest_sources = 2
    replayable = splittable = True

    @classmethod
    def needs_translations(cls, settings: CycleMixSettings) -> bool:
        return True

    def batch(self, engine: Engine) -> Batch:
        """Mixed before it is augmented, so an image and its translations share one crop and one flip."""
        batch = engine.draw()
        places, *views = engine.feed(lambda: self.choose(engine))
        with engine.autocast():
            mixed = self.mix(batch.images[places], views)
        return augment(replace(batch, images=batch.images.index_copy_(0, places, mixed)), self.settings)

    def choose(self, engine: Engine) -> list[Tensor]:
        """The places of half of the latest batch, then those images' translations."""
        rows = engine.sampler.latest
        chosen = torch.randperm(len(rows))[: len(rows) // 2].numpy()
        with engine.autocast():
            return [send(chosen, engine.device), *self.sources.bank.views_of(rows[chosen])]

    @processes.same_draws()
    def mix(self, images: Tensor, views: Sequence[Tensor]) -> Tensor:
        """Eq. 1, halved so that it is still an image, with one draw of the weights for the batch."""
        weights = images.new_empty(len(views)).exponential_()  # normalised, these are uniform on the simplex
        mixed = images / 2
        for view, weight in zip(views, weights / weights.sum(), strict=True):
            mixed.addcmul_(view, weight / 2)
        return self.restyled(images, mixed)

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        views = self.sources.bank.views_of(batch.rows.cpu().numpy())
        return [("translated", view) for view in views] + [("mixed", self.mix(batch.images, views)) for _ in range(2)]
