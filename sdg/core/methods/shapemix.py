import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import augment, uniform
from sdg.core.data.bank import Batch
from sdg.core.data.drawing import collage
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.engine.settings import Optimizer
from sdg.core.methods.cyclemix import CycleMixSettings
from sdg.core.ridge import Ridge
from sdg.core.views import ViewMethod, ViewSettings
from sdg.settings import Fraction

SMOOTHING = 0.1
HEAD_SHRINKAGE = 10.0


class ShapeMixSettings(ViewSettings, CycleMixSettings):
    # Defaults here, and not in `defaults`, give way to those of a backbone that needs its own.
    optimizer: Optimizer = "adamw"
    """`sgd` (with Nesterov momentum), `adam` or `adamw`."""
    lr: float = Field(1e-4, gt=0)
    """Peak learning rate."""
    anchor: float = Field(10.0, ge=0)
    """Weight of the pull on each view's features towards the pretrained features of its image."""
    collages: float = Field(0.15, ge=0, le=0.5)
    """Share of a batch that becomes collages, which have no label and only the anchor."""
    head_start: Fraction = 0.05
    """Batches, as a share of the steps, to whose pretrained features the head is fitted before training."""
    rewind: float = Field(0.0, ge=0, lt=1)
    """How far the backbone's weights are moved back to the pretrained ones at the end."""
    translations: Fraction = 0.0
    """Share of the images that are first translated into another source domain. Needs `train-cyclegan`."""


class ShapeMix(ViewMethod):
    """sdg's own recipe: train on drawings and restyled views, held close to the pretrained features."""

    Settings = ShapeMixSettings
    settings: ShapeMixSettings
    replayable = splittable = True
    centre: Tensor  # the mean pretrained feature, about which angles are measured

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        return {"balance": "classes", "crop": 0.7, "schedule": "one-cycle", "freeze_norms": True}

    @classmethod
    def needs_translations(cls, settings: ShapeMixSettings) -> bool:
        return settings.translations > 0

    def setup(self) -> None:
        super().setup()
        # From a random start there is nothing to stay close to, and the views are all that is left.
        self.pretrained = copy.deepcopy(self.network) if self.settings.weights else None
        if self.pretrained:
            self.pretrained.destylizers.clear()
        self.register_buffer("centre", torch.zeros(self.network.width))

    def groups(self) -> dict[str, Group]:
        return {"model": Group(self.network.parameters())}

    def start(self, engine: Engine) -> None:
        super().start(engine)
        if not self.pretrained:
            return
        ridge = Ridge(self.network.width, len(self.sources.classes)).to(engine.device)
        with engine.evaluating():
            for _ in range(max(1, round(self.settings.head_start * self.settings.steps))):
                batch = engine.draw()
                ridge.add(self.pretrained.run(batch.images), batch.labels)
        self.centre.copy_(ridge.mean)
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
        is_anchored = self.pretrained and self.settings.anchor
        labelled = len(batch) - (int(self.settings.collages * len(batch) + 0.5) if is_anchored else 0)
        images, collages = batch.images[:labelled], self._collages(batch.images[labelled:])
        features = self.network.run(torch.cat([self.views(images), collages]))
        logits = self.network.head(features[:labelled]).float()
        terms = {"task": F.cross_entropy(logits, batch.labels[:labelled], label_smoothing=SMOOTHING)}
        if self.pretrained and is_anchored:
            with torch.no_grad():
                goals = self.pretrained.eval().run(torch.cat([images, collages]))
            gaps = 1 - F.cosine_similarity(features.float() - self.centre, goals.float() - self.centre)
            parts = [part.mean() * weight for part, weight in zip(gaps.split(labelled), (1, 0.5), strict=False)]
            terms["anchor"] = self.settings.anchor * torch.stack(parts).sum()
        return terms

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        has_collages = self.pretrained and self.settings.anchor and self.settings.collages
        return super().illustrate(batch) + ([("collages", self._collages(batch.images))] if has_collages else [])

    @torch.no_grad()
    def finish(self, engine: Engine) -> None:
        super().finish(engine)
        if self.pretrained:
            for now, then in zip(self.network.blocks.parameters(), self.pretrained.blocks.parameters(), strict=True):
                now.lerp_(then, self.settings.rewind)

    def _collages(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return collage(images) if len(images) else images
