"""Which parts of the recipe keep the labels, judged by ridge heads on the features that the backbone starts with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sdg.core.data.drawing import blur, scale_of
from sdg.core.data.sources import Sources
from sdg.core.engine.settings import EngineSettings
from sdg.core.networks.adain import Destylizer, Features
from sdg.core.networks.network import Between, Network
from sdg.core.precision import autocast
from sdg.core.probe.examples import FOLDS, Embedded, Examples
from sdg.core.probe.heads import Fitting
from sdg.core.probe.validation import cross_validate
from sdg.core.probe.views import draws_of, mirroring, recolouring

IMAGES, IMAGES_PER_CLASS = 160, 8  # whichever gives more
STYLE_IMAGES = 16  # whose mean style a destylizer takes
CLEAR = 15.0  # points above chance, below which a head is too weak to tell anything
# A change keeps the labels if a head keeps this share of its lead over chance. One that erases them leaves about 0.
KEPT = 0.4

View = Callable[[Tensor, Tensor], Tensor]


class Trial(NamedTuple):
    """A change of the images, and what follows if it alters their labels."""

    view: View
    settings: dict[str, Any]
    reason: str


def blurring(images: Tensor, draws: Tensor) -> Tensor:
    """As much as `flat_colours` does."""
    return blur(images, (1.5 + 2 * draws[0]) * scale_of(images))


TRIALS = {
    "mirroring": Trial(mirroring, {"flip": False}, "Mirroring changes your labels, so it is off."),
    "recolouring": Trial(
        recolouring, {"recolour": False}, "Recolouring changes your labels, so every view keeps its colours."
    ),
    "blurring": Trial(
        blurring,
        {"lines": 0, "flats": 0, "textured": 0},
        "Your labels depend on fine texture, so lines, flats and textured views are off.",
    ),
}


class Survey:
    """A sample of the training images, with the classes in equal shares."""

    def __init__(self, network: Network, sources: Sources, settings: EngineSettings) -> None:
        self.network, self.bank, self.precision = network, sources.bank, settings.precision
        labels, classes = np.concatenate(self.bank.labels.shards), len(sources.classes)
        keys = np.random.default_rng(settings.seed).integers(-(2**63), 2**63, len(labels))
        everything = Examples(sources.train, classes, labels, keys, keys % FOLDS, None)
        self.examples = everything.balanced_sample(max(IMAGES, IMAGES_PER_CLASS * classes))
        self.labels = torch.from_numpy(labels[self.examples.rows])
        self.plain = self._features()
        self.lead = self._lead(self.plain)

    def keeps_labels(self, view: View) -> bool:
        """One head learns the images both as they are and changed, as the network would have to."""
        return self.lead < CLEAR or self._lead(self._features(view), self.plain) >= KEPT * self.lead

    def can_destylize(self, cut: str) -> bool:
        rows = self.examples.balanced_sample(STYLE_IMAGES).rows
        example = self.network.run(self.bank.batch(rows).images, until=cut)
        destylizer = Destylizer(example, self.network.backbone.channel_dim).to(self.bank.device)
        destylizer.match(example)

        def between(block: str, features: Features) -> Features:
            return destylizer(features) if block == cut else features

        return self.lead < CLEAR or self._lead(self._features(between=between)) >= KEPT * self.lead

    def _features(self, view: View | None = None, between: Between | None = None) -> Tensor:
        parts = []
        for batch in self.bank.batches(self.examples.rows, self.network):
            draws = draws_of(self.examples.keys[batch.rows.cpu().numpy()]).to(self.bank.device)
            images = view(batch.images, draws) if view else batch.images
            with autocast(self.precision, self.bank.device):
                parts.append(self.network.run(images, between=between).float().cpu())
        return torch.cat(parts)

    def _lead(self, scored: Tensor, *others: Tensor) -> float:
        """Cross-validated points above chance, of a head that is fitted to all these features."""
        rows = self.examples.rows

        def embedded(features: Tensor) -> Embedded:
            return Embedded(rows, lambda wanted: features[rows.searchsorted(wanted)])

        [outcome] = cross_validate(Fitting(self.examples, list(map(embedded, (scored, *others))), None), [1.0], [0.0])
        return outcome.score.item() - outcome.chance
