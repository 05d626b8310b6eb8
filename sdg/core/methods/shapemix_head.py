import math
from collections.abc import Mapping
from typing import Any, Literal

import torch
from pydantic import Field

from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.methods._views import ViewMethod, ViewSettings
from sdg.core.networks.ridge import Ridge

SHRINKAGES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
MOST_HELD_OUT = 2000


class ShapeMixHeadSettings(ViewSettings):
    cut: None = None
    """It has none, since the backbone does not learn."""
    selection: Literal["last"] = "last"
    """Always `last`, the head that has seen the most."""
    shrinkage: float | None = Field(None, gt=0)
    """The ridge penalty, in units of the features' variance. By default source validation chooses it."""


class ShapeMixHead(ViewMethod):
    """ShapeMix's views through a frozen backbone, and a linear head in closed form. It uses no optimiser."""

    Settings = ShapeMixHeadSettings
    settings: ShapeMixHeadSettings
    revision = 2
    splittable = True

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        shares = {"lines": 0.16, "flats": 0.19, "stylized": 0.13, "retouched": 0.16}
        return shares | {"balance": "classes", "crop": 0.7, "steps": 100, "batch_size": 32, "validations": 1}

    def setup(self) -> None:
        super().setup()
        self.network.frozen_norms = True
        self.ridge = Ridge(self.network.width, len(self.sources.classes))

    def groups(self) -> dict[str, Group]:
        return {}

    def step(self, engine: Engine) -> None:
        batch = engine.batch()
        with engine.evaluating():
            features = processes.whole(self.network.run(self.inputs(batch)).float())
        self.ridge.add(features, processes.whole(batch.labels))
        engine.history.add(engine.step + 1, "features/spread", features.std(0).mean())

    def validate(self, engine: Engine) -> dict[str, float]:
        shrinkage = self.settings.shrinkage or self._choose_shrinkage()
        self.ridge.fit(self.network.head, shrinkage)
        return self.score() | {"shrinkage": shrinkage}

    def _choose_shrinkage(self) -> float:
        """The largest within a standard error of the best on held-out source images, as more generalizes better."""
        rows = self.sources.validation
        if not len(rows):
            return SHRINKAGES[0]
        batches = self.sources.bank.batches(rows[:: math.ceil(len(rows) / MOST_HELD_OUT)], self.network)
        parts = [(self.network.run(batch.images), batch.labels) for batch in batches]
        features, labels = (torch.cat(tensors) for tensors in zip(*parts, strict=True))
        accuracies = {}
        for shrinkage in SHRINKAGES:
            self.ridge.fit(self.network.head, shrinkage)
            accuracies[shrinkage] = (self.network.head(features).argmax(1) == labels).float().mean().item()
        best = max(accuracies.values())
        # The binomial standard error. The extra 1 / n keeps it above zero when every image is right.
        error = math.sqrt((best * (1 - best) + 1 / len(labels)) / len(labels))
        return next(shrinkage for shrinkage, accuracy in accuracies.items() if accuracy >= best - error - 1e-6)
