"""The default search: train briefly at each cut, and score held-out source images in styles that it has not seen."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sdg.core.data import shifts
from sdg.core.data.bank import Batch, Rows
from sdg.core.data.drawing import flat_colours, line_drawing
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.engine.settings import Schedule
from sdg.core.losses import alignment
from sdg.core.method import SMALL_IMAGE
from sdg.core.methods._stylization import StylizingMethod
from sdg.core.networks.backbones.spec import Backbone
from sdg.core.search.settings import SearchSettings

MOST_SCORED = 256  # held-out images of a trial
CONFIDENCE = 0.95  # that a cut is worse than the best one, below which the two are tied

STYLES: dict[str, Callable[[Tensor], Tensor]] = {
    "original": lambda images: images,
    "pencil": lambda images: shifts.style(images.cpu(), torch.default_generator).to(images.device),
    "lines": line_drawing,
    "flats": flat_colours,
}


class TrialSettings(SearchSettings):
    steps: int = Field(40, gt=0)
    """Updates in each trial."""
    lr: float = Field(0.004, gt=0)
    """Peak learning rate."""
    schedule: Schedule = "cosine"
    """The rate's schedule within each trial."""
    validations: int = Field(1, gt=0)
    """How many times a trial is scored. Only the last score counts."""
    repeats: int = Field(3, ge=2)
    """Trials at each cut. Their spread gives the scores' standard error."""
    shrink: float = Field(2.0, ge=1)
    """Trials divide the image's sides by this, but keep them at 64 px or more."""


class Trial(StylizingMethod):
    """Each trial lowers the paper's search objective (Eq. 9) at one cut, with random styles."""

    Settings = TrialSettings
    settings: TrialSettings
    revision = 2
    tasks = ("classification", "depth")
    replayable = splittable = True

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        # The networks for small images start at random, so they need more steps, and their steps are cheap.
        length = {"steps": 300} if min(size) < SMALL_IMAGE else {}
        return {**super().defaults(size), "batch_size": 16, **length}

    def groups(self) -> dict[str, Group]:
        return {"model": Group(self.network.parameters())}

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        [cut] = self.cuts()
        destylized = self.network.run(self.inputs(batch), until=cut)
        return {
            "task": self.paired_loss(self.network.head(self.network.run(destylized, after=cut)), batch),
            "alignment": self.settings.alpha * alignment(self.network.comparable(destylized, cut)),
        }

    def validate(self, engine: Engine) -> dict[str, float]:
        """The task's criterion in each style."""
        engine.reseed("redraw")
        # With nothing held out, the redrawn training images are still new to the network.
        rows = self.sources.validation if len(self.sources.validation) else self.sources.train
        rows = np.random.default_rng(self.settings.seed).permutation(rows)[:MOST_SCORED]
        scores = {name: self.task.validate(self.network, [self._redrawn(rows, draw)]) for name, draw in STYLES.items()}
        return {name: score[self.task.criterion] for name, score in scores.items()}

    def _redrawn(self, rows: Rows, draw: Callable[[Tensor], Tensor]) -> Iterator[Batch]:
        for batch in self.sources.bank.batches(rows, self.network):
            with torch.autocast(batch.images.device.type, enabled=False):
                images = self.restyled(batch.images, draw(batch.images))
            yield replace(batch, images=images)


def trial_size(settings: TrialSettings, backbone: Backbone) -> tuple[int, int]:
    """The shrunk size, rounded up to one at which the backbone has every candidate."""
    smallest = max(SMALL_IMAGE, *(backbone.cut_sides.get(cut, 0) for cut in settings.candidates))
    factor = min(1, max(1 / settings.shrink, smallest / min(settings.size)))
    height, width = (next(valid for valid in backbone.sides if valid >= round(side * factor)) for side in settings.size)
    return height, width


@dataclass(frozen=True)
class Choice:
    cut: str
    tied: list[str]  # the cuts that cannot be told from the best, in running order; empty if the best stands alone
    scores: dict[str, float]
    standard_error: float  # of each score, for comparing it with the others


def choose(scores: Mapping[str, Sequence[float]]) -> Choice:
    """From each candidate's score in each repeat. The candidates are in running order.

    A tie goes to the earliest cut. A later one removes more of what the task needs, so it must show that it pays.
    """
    from scipy.special import stdtrit

    table = np.array(list(scores.values()))  # (candidates, repeats)
    # A repeat's luck with batches and drawings is common to all the candidates, so it is no part of the error.
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    degrees = (table.shape[0] - 1) * (table.shape[1] - 1)
    error = math.sqrt(np.square(residuals).sum() / degrees / table.shape[1])
    means = dict(zip(scores, table.mean(1).tolist(), strict=True))
    margin = stdtrit(degrees, CONFIDENCE) * math.sqrt(2) * error
    leaders = [cut for cut, mean in means.items() if mean >= max(means.values()) - margin]
    return Choice(leaders[0], leaders if len(leaders) > 1 else [], means, error)
