import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import augment
from sdg.core.data.bank import Batch
from sdg.core.engine.loop import Engine
from sdg.core.method import Method, MethodSettings
from sdg.core.precision import finest_float, outside_fp16

PAPER_BATCH = 32  # the papers' step sizes apply to a mean over this many images
DRAWS_PER_COPY = 5  # the paper's run draws about this many images for each copy that it makes


class AdaSettings(MethodSettings):
    rounds: int = Field(6, gt=0)
    """K: how many times adversarial copies are added to the training images."""
    interval: float = Field(0.01, gt=0)
    """Share of the run before the first round, and between rounds."""
    min_interval: int = Field(100, ge=0)
    """The fewest steps in an interval. A run too short for that has its rounds evenly spread."""
    ascent_steps: int = Field(15, gt=0)
    """Steps of gradient ascent that make a copy."""
    ascent_rate: float = Field(1.0, gt=0)
    """Step size of the ascent. Its effect does not depend on the batch size."""
    gamma: float = Field(1.0, ge=0)
    """γ: weight of the distance between a copy's features and its original's."""
    pool_mb: int = Field(512, gt=0)
    """The most memory that the copies take, in MiB. Each checkpoint holds them."""

    @model_validator(mode="after")
    def _check_rounds(self) -> Self:
        if self.rounds * self.interval >= 1:
            raise ValueError("The last round would come after the end. Keep rounds × interval below 1.")
        return self


class Ada(Method):
    """Adds copies of the images that gradient ascent has made hard, but kept close in features (Volpi et al. 2018)."""

    Settings: ClassVar[type[AdaSettings]] = AdaSettings
    settings: AdaSettings
    revision = 2
    replayable = True
    trains_on = ("noise",)
    copies: Tensor
    copy_labels: Tensor
    filled: Tensor

    def setup(self) -> None:
        settings = self.settings
        growth = [self.growth(number) for number in range(settings.rounds)]
        total = min(
            sum(growth) * len(self.sources.train),
            settings.steps * settings.batch_size // DRAWS_PER_COPY,
            settings.pool_mb * 2**20 // (2 * 3 * math.prod(settings.size)),  # 2 bytes for each of 3 channels
        )
        # Round n fills the pool from bounds[n] to bounds[n + 1].
        self.bounds = [0, *accumulate(max(1, total * part // sum(growth)) for part in growth)]
        # The ascent follows the loss's gradient, which is erratic very early in a run and near zero late in it.
        shortest = min(settings.min_interval, settings.steps / (settings.rounds + 1))
        interval = max(settings.interval * settings.steps, shortest)
        self.due = [int(number * interval) for number in range(1, settings.rounds + 1)]
        self.register_buffer("copies", torch.zeros(self.bounds[-1], 3, *settings.size, dtype=torch.float16))
        self.register_buffer("copy_labels", torch.zeros(self.bounds[-1], dtype=torch.int64))
        self.register_buffer("filled", torch.zeros((), dtype=torch.int64))

    def growth(self, number: int) -> int:
        """The full size of a round, in multiples of the source."""
        return 1

    def phase(self, engine: Engine) -> tuple[int, int]:
        """How many rounds have been made before the next step, and after it."""
        return bisect_left(self.due, engine.step), bisect_right(self.due, engine.step)

    def step(self, engine: Engine) -> None:
        for number in range(*engine.phase):
            self.add_round(engine, number)
        self.learn(engine)

    def learn(self, engine: Engine) -> None:
        super().step(engine)

    def batch(self, engine: Engine) -> Batch:
        return augment(self.from_pool(engine.draw()), self.settings)

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        copies = self.ascend(batch.images, batch.labels)
        change = copies - batch.images
        peak = change.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-12)
        return [("adversarial", copies), ("change, magnified", 0.5 + change / (2 * peak))]

    def from_pool(self, batch: Batch) -> Batch:
        """A source batch with copies swapped in, as if it were drawn from the source and the copies together."""
        originals = len(self.sources.train)
        draws = torch.rand_like(batch.labels, dtype=finest_float(batch.labels.device))
        indices = (draws * (originals + self.filled)).long() - originals
        copied, copies = indices >= 0, self.copies_at(indices.clamp_min(0), batch)
        images = copies.images.where(copied[:, None, None, None], batch.images)
        return replace(batch, images=images, labels=copies.labels.where(copied, batch.labels))

    def copies_at(self, indices: Tensor, batch: Batch) -> Batch:
        return replace(batch, images=self.copies[indices].float(), labels=self.copy_labels[indices])

    def add_round(self, engine: Engine, number: int) -> None:
        start, stop = self.bounds[number : number + 2]
        with engine.evaluating(), outside_fp16(engine.device):
            for first in range(start, stop, self.settings.batch_size):
                batch, count = self.from_pool(engine.draw()), min(self.settings.batch_size, stop - first)
                self.copies[first : first + count] = self.ascend(batch.images[:count], batch.labels[:count])
                self.copy_labels[first : first + count] = batch.labels[:count]
        self.filled.fill_(stop)

    def ascend(self, images: Tensor, labels: Tensor) -> Tensor:
        """Called in evaluation mode, without gradients."""
        objective, copies = self.objective(images, labels), images
        step_size = self.settings.ascent_rate * len(images) / PAPER_BATCH
        for _ in range(self.settings.ascent_steps):
            with torch.enable_grad():
                copies = copies.detach().requires_grad_()
                [gradient] = torch.autograd.grad(objective(copies), copies)
            copies = copies.detach() + step_size * gradient
        return self.restyled(images, copies)

    def objective(self, images: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
        """What the ascent raises, as a function of the copies of these images."""
        anchors = self.network.run(images).float()

        def value(copies: Tensor) -> Tensor:
            features = self.network.run(copies)
            distance = F.mse_loss(features.float(), anchors)
            return self.difficulty(self.network.head(features), labels) - self.settings.gamma * distance

        return value

    def difficulty(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.task.loss(logits, labels)
