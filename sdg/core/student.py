"""A network that learns a teacher's answers (Hinton, Vinyals and Dean 2015)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.bank import Batch, Rows
from sdg.core.engine.loop import Engine
from sdg.core.method import Method, MethodSettings
from sdg.core.networks.ridge import Ridge
from sdg.settings import Fraction

DISTIL = "distil"  # a student's `method`
HEAD_IMAGES, HEAD_IMAGES_PER_CLASS = 1024, 10  # whichever gives more, to start the head from


class StudentSettings(MethodSettings):
    emphasis: int = Field(3, ge=1, le=100)
    """How many times as often an unlabelled image is drawn as a source image."""
    label_share: Fraction = 0.5
    """The share of a source image's target that is its own label. The rest is the teacher's answer."""


class Student(Method):
    """Learn a teacher's probabilities, on source images and on any unlabelled ones.

    In the bank, the unlabelled images are one more domain after the sources, labelled with the teacher's first choice.
    """

    Settings = StudentSettings
    settings: StudentSettings
    replayable = splittable = True
    targets: Tensor

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        optimiser = {"optimizer": "adamw", "lr": 2e-4, "weight_decay": 0.05, "schedule": "one-cycle"}
        return {**optimiser, "batch_size": 32, "balance": "none", "crop": 0.5, "jitter": 0.3, "validations": 4}

    def setup(self) -> None:
        labels = torch.from_numpy(np.concatenate(self.sources.bank.labels.shards))
        # A checkpoint leaves them out, since they are cached.
        targets = (labels[:, None] == torch.arange(len(self.sources.classes))).float()
        self.register_buffer("targets", targets, persistent=False)

    def take_answers(self, rows: Rows, answers: Tensor) -> None:
        """The teacher's probabilities for these rows of the bank."""
        shares = torch.from_numpy(self.sources.is_labelled(rows)[:, None]) * self.settings.label_share
        self.targets[rows] = answers.lerp(self.targets[rows].cpu(), shares).to(self.targets.device)

    def start(self, engine: Engine) -> None:
        """Fits the head first, since a random one's gradients would damage pretrained features (Kumar et al. 2022)."""
        super().start(engine)
        if not self.settings.weights:
            return
        ridge, classes = Ridge(self.network.width, len(self.sources.classes)), len(self.sources.classes)
        batches = math.ceil(max(HEAD_IMAGES, HEAD_IMAGES_PER_CLASS * classes) / self.settings.batch_size)
        with engine.evaluating():
            for batch in (engine.batch() for _ in range(min(batches, self.settings.steps))):
                ridge.add(self.network.run(batch.images), batch.labels)
        ridge.fit(self.network.head, shrinkage=1.0)

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.network(batch.images).float(), self.targets[batch.rows])

    def score(self) -> dict[str, float]:
        """Held-out unlabelled images have no accuracy, only an `agreement` with the teacher."""
        sources, streams = self.sources, self.sources.validation_batches(self.network)
        if sources.is_labelled(sources.validation).all():
            return self.task.validate(self.network, streams)
        *labelled, unlabelled = streams
        agreement = self.task.validate(self.network, [unlabelled])["accuracy"]
        return self.task.validate(self.network, labelled) | {"agreement": agreement}
