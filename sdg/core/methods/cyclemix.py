from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sdg.core.data.augment import augment
from sdg.core.data.bank import Batch, send
from sdg.core.data.shifts import RESTYLING
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.method import Method, TranslationSettings


class CycleMix(Method):
    """Blend images with their translations into the other source domains (Ballas and Diou 2024)."""

    Settings = TranslationSettings
    featured = True
    tasks = ("classification", "depth")
    fewest_sources = 2
    replayable = splittable = True
    trains_on = RESTYLING

    def batch(self, engine: Engine) -> Batch:
        """Mixed before it is augmented, so an image and its translations share one crop and one flip."""
        batch = engine.draw()
        indices, *translations = engine.feed(lambda: self.choose(engine))
        with engine.autocast():
            mixed = self.mix(batch.images[indices], translations)
        return augment(replace(batch, images=batch.images.index_copy_(0, indices, mixed)), self.settings)

    def choose(self, engine: Engine) -> list[Tensor]:
        """The indices of half of the latest batch, then those images' translations."""
        rows = engine.sampler.latest
        chosen = torch.randperm(len(rows))[: len(rows) // 2].numpy()
        with engine.autocast():
            return [send(chosen, engine.device), *self.sources.bank.translations_of(rows[chosen])]

    @processes.same_draws()
    def mix(self, images: Tensor, translations: Sequence[Tensor]) -> Tensor:
        """Eq. 1, halved so that it is still an image, with one draw of the weights for the batch."""
        weights = images.new_empty(len(translations)).exponential_()  # normalised, these are uniform on the simplex
        mixed = images / 2
        for translation, weight in zip(translations, weights / weights.sum(), strict=True):
            mixed.addcmul_(translation, weight / 2)
        return self.restyled(images, mixed)

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        translations = self.sources.bank.translations_of(batch.rows.cpu().numpy())
        return [("translated", translation) for translation in translations] + [
            ("mixed", self.mix(batch.images, translations)) for _ in range(2)
        ]
