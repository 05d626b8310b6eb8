import math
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
from sdg.core.engine.device import to_device
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.engine.settings import Optimizer
from sdg.core.method import SMALL_IMAGE, TranslationSettings
from sdg.core.methods._views import ViewMethod, ViewSettings
from sdg.core.methods.shapemix.anchor import Anchor
from sdg.core.networks.ridge import NO_CLASS, Ridge
from sdg.settings import Fraction

SMOOTHING = 0.1
FIRST_SHRINKAGE, LAST_SHRINKAGE = 30.0, 5.0
REFIT_IMAGES, REFIT_IMAGES_PER_CLASS = 4000, 80


class ShapeMixSettings(ViewSettings, TranslationSettings):
    # These are set here and not in `defaults`, so that a backbone's own defaults override them.
    optimizer: Optimizer = "adamw"
    """`sgd` (with Nesterov momentum), `adam` or `adamw`."""
    lr: float = Field(2e-4, gt=0)
    """Peak learning rate."""
    anchor: float = Field(15.0, ge=0)
    """Weight of the pull on each view's features towards the pretrained features of its image."""
    collages: float = Field(0.15, ge=0, le=0.5)
    """Share of a batch that becomes collages, which have no label and only the anchor."""
    head_start: bool = True
    """Fit the head to the pretrained features before training."""
    rewind: float = Field(0.25, ge=0, lt=1)
    """How far the backbone's weights are moved back to the pretrained ones at the end."""
    refit: bool = True
    """Fit the head again at the end, so that a style alone favours no class."""
    translations: Fraction = 0.0
    """Share of the images that are first translated into another source domain. Needs `train-cyclegan`."""

    @property
    def translations_needed(self) -> TranslationSettings | None:
        return self if self.translations else None


class ShapeMix(ViewMethod):
    """sdg's own recipe: train on drawings and restyled views, held close to the pretrained features."""

    Settings = ShapeMixSettings
    settings: ShapeMixSettings
    featured = True
    replayable = splittable = True

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        # A tiny image has too few pixels to be drawn with lines.
        shares = {"lines": 0.1, "flats": 0.1, "stylized": 0.5} if min(size) < SMALL_IMAGE else {}
        return shares | {"balance": "classes", "crop": 0.7, "schedule": "one-cycle", "freeze_norms": True}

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
                ridge.fit(self.network.head, FIRST_SHRINKAGE)

    def batch(self, engine: Engine) -> Batch:
        batch = engine.draw()
        if self.settings.translations:
            with engine.autocast():
                translated = torch.stack(
                    list(engine.feed(lambda: self.sources.bank.translations_of(engine.sampler.latest)))
                )
            positions = torch.arange(len(batch), device=engine.device)
            chosen = translated[torch.randint_like(positions, len(translated)), positions]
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
            if self.settings.refit:
                self._refit(engine)

    def _refit(self, engine: Engine) -> None:
        """Half of each batch becomes views of collages, which are of no class. A sixth stays plain."""
        classes = len(self.sources.classes)
        wanted = max(REFIT_IMAGES, REFIT_IMAGES_PER_CLASS * classes)
        ridge = to_device(Ridge(self.network.width, classes), engine.device)
        with engine.evaluating():
            for _ in range(min(self.settings.steps, math.ceil(wanted / self.settings.batch_size))):
                batch = self.batch(engine)
                half, sixth = len(batch) // 2, len(batch) // 6
                classless, plain, viewed = batch.images.tensor_split([half, half + sixth])
                features = self.network.run(
                    torch.cat([self.views(self._collages(classless)), plain, self.views(viewed)])
                )
                ridge.add(features, F.pad(batch.labels[half:], (half, 0), value=NO_CLASS))
        # Too short a run to have met every class keeps the head that it has.
        if ridge.counts[1:].all():
            ridge.fit(self.network.head, LAST_SHRINKAGE)

    def _collages(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return collage(images) if len(images) else images
