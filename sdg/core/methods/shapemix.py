from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.anchor import Anchor
from sdg.core.data.augment import augment, uniform
from sdg.core.data.bank import Batch
from sdg.core.data.drawing import collage
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.engine.settings import Optimizer
from sdg.core.methods.cyclemix import CycleMixSettings
from sdg.core.views import ViewMethod, ViewSettings
from sdg.settings import Fraction

SMOOTHING = 0.1
HEAD_SHRINKAGE = 30.0


class ShapeMixSettings(ViewSettings, CycleMixSettings):
    # Defaults here, and not in `defaults`, give way to those of a backbone that needs its own.
    optimizer: Optimizer = "adamw"
    """`sgd` (with Nesterov momentum), `adam` or `adamw`."""
    lr: float = Field(2e-4, gt=0)
    """Peak learning rate."""
    anchor: float = Field(10.0, ge=0)
    """Weight of the pull on each view's features towards the pretrained features of its image."""
    collages: float = Field(0.15, ge=0, le=0.5)
    """Share of a batch that becomes collages, which have no label and only the anchor."""
    head_start: bool = True
    """Fit the head to the pretrained features before training."""
    rewind: float = Field(0.0, ge=0, lt=1)
    """How far the backbone's weights are moved back to the pretrained ones at the end."""
    translations: Fraction = 0.0
    """Share of the images that are first translated into another source domain. Needs `train-cyclegan`."""


class ShapeMix(ViewMethod):
    """sdg's own recipe: train on drawings and restyled views, held close to the pretrained features."""

    Settings = ShapeMixSettings
    settings: ShapeMixSettings
    replayable = splittable = True

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        return {"balance": "classes", "crop": 0.7, "schedule": "one-cycle", "freeze_norms": True}

    @classmethod
    def needs_translations(cls, settings: ShapeMixSettings) -> bool:
        return settings.translations > 0

    def setup(self) -> None:
        super().setup()
        # From a random start there is nothing to stay close to, and the views are all that is left.
        self.anchor = Anchor(self.network, self.sources, self.settings) if self.settings.weights else None

    def groups(self) -> dict[str, Group]:
        return {"model": Group(self.network.parameters())}

    def start(self, engine: Engine) -> None:
        super().start(engine)
        if self.anchor:
            with engine.evaluating():
                ridge = self.anchor.measure(engine)
            if self.settings.head_start:
                ridge.fit(self.network.head, HEAD_SHRINKAGE)

    def batch(self, engine: Engine) -> Batch:
        batch = engine.draw()
        if self.settings.translations:
            with engine.autocast():
                translated = torch.stack(list(engine.feed(lambda: self.sources.bank.views_of(engine.sampler.latest))))
            places = torch.arange(len(batch), device=engine.device)
            chosen = translated[torch.randint_like(places, len(translated)), places]
            images = torch.where(uniform(chosen) < self.settings.translations, chosen, batch.images)
            batch = replace(batch, images=self.restyled(batch.images, images))
        return augment(batch, self.settings)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        labelled = len(batch) - int(self.collage_share * len(batch) + 0.5)
        collages = self._collages(batch.images[labelled:])
        features = self.network.run(torch.cat([self.views(batch.images[:labelled]), collages]))
        logits = self.network.head(features[:labelled]).float()
        terms = {"task": F.cross_entropy(logits, batch.labels[:labelled], label_smoothing=SMOOTHING)}
        if self.anchor and (weight := self.settings.anchor):
            terms["anchor"] = weight * self.anchor(features[:labelled], self.anchor.of_rows(batch.rows[:labelled]))
            if len(collages):
                terms["collages"] = weight / 2 * self.anchor(features[labelled:], self.anchor.of_images(collages))
        return terms

    @property
    def collage_share(self) -> float:
        return self.settings.collages if self.anchor and self.settings.anchor else 0

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return super().illustrate(batch) + ([("collages", self._collages(batch.images))] if self.collage_share else [])

    def finish(self, engine: Engine) -> None:
        super().finish(engine)
        if self.anchor:
            self.anchor.rewind(self.network, self.settings.rewind)

    def _collages(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return collage(images) if len(images) else images
