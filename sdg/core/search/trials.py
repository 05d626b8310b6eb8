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

MOST_SCORED = 512  # images of a trial, in each style
CONFIDENCE = 0.95  # that a cut is worse than the best one, below which the two are tied

Redraw = Callable[[Tensor], Tensor]


def styles_for(size: tuple[int, int]) -> dict[str, Redraw]:
    """What stands in for unseen domains. A tiny image has too few pixels to be drawn with lines."""
    if min(size) < SMALL_IMAGE:
        return {name: _shift(name) for name in ("colour", "lighting", "noise")}
    return {"pencil": _shift("style"), "lines": line_drawing, "flats": flat_colours}


def _shift(family: str) -> Redraw:
    return lambda images: shifts.SHIFTS[family](images.cpu(), torch.default_generator).to(images.device)


class TrialSettings(SearchSettings):
    steps: int = Field(50, gt=0)
    """Updates in each trial."""
    lr: float = Field(0.003, gt=0)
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
        rows, styles = self._unseen_rows(engine), styles_for(self.settings.size)
        scores = {name: self.task.validate(self.network, [self._redrawn(rows, draw)]) for name, draw in styles.items()}
        return {name: score[self.task.criterion] for name, score in scores.items()}

    def _unseen_rows(self, engine: Engine) -> Rows:
        """The held-out images, which alone are often too few, and then training images that the trial never drew."""
        sources, random = self.sources, np.random.default_rng(self.settings.seed)
        drawn = [engine.sampler.rows(number) for number in range(engine.sampler.drawn)]
        unseen = np.concatenate(
            [random.permutation(sources.validation), random.permutation(np.setdiff1d(sources.train, drawn))]
        )
        # If there are none, the redrawings of the training images are still new to the network.
        return (unseen if len(unseen) else random.permutation(sources.train))[:MOST_SCORED]

    def _redrawn(self, rows: Rows, draw: Redraw) -> Iterator[Batch]:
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

    A later cut removes more of what the task needs, so it must show that it pays. Hence the one-standard-error rule
    (Breiman et al. 1984): the choice is the earliest cut whose gap to the best is within the gap's standard error.
    """
    from scipy.special import stdtrit

    table = np.array(list(scores.values()))  # (candidates, repeats)
    # A repeat's luck with batches and drawings is common to all the candidates, so it is no part of the error.
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    degrees = (table.shape[0] - 1) * (table.shape[1] - 1)
    error = math.sqrt(np.square(residuals).sum() / degrees / table.shape[1])
    means = dict(zip(scores, table.mean(1).tolist(), strict=True))
    gaps, gap_error = {cut: max(means.values()) - mean for cut, mean in means.items()}, math.sqrt(2) * error
    chosen = next(cut for cut, gap in gaps.items() if gap <= gap_error)
    tied = [cut for cut, gap in gaps.items() if gap <= stdtrit(degrees, CONFIDENCE) * gap_error]
    return Choice(chosen, tied if len(tied) > 1 else [], means, error)
