"""How like the training images an image is, and confidence that falls when it is not."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

UNUSUAL = 0.05  # the share of real images that counts as unusually far from its class
# The share of its confidence that even junk keeps. Above zero, it leaves the order of the classes as it was.
LEAST = 0.1
# Junk is taken to be at least this many times as far as an unusual image, in case a class looks like junk.
JUNK_DISTANCE = 1.5
NAME_REACH = 0.6  # of the way from junk to the median image, at which a name makes an image wholly familiar
NARROWEST_RAMP = 0.04  # of a cosine, so that rounding and resizing do not sway confidence


class Familiarity(nn.Module):
    """An image is familiar if its features point the way of a class's mean, or of a class's name.

    For each direction, familiarity rises from 0 at the cosine `floors`, which junk reaches, to 1 at `ceilings`.
    """

    directions: Tensor
    floors: Tensor
    ceilings: Tensor
    is_mean: Tensor
    unusual: Tensor  # the cosine to the nearest mean below which an image of the source is unusual

    def __init__(self, **buffers: Tensor) -> None:
        super().__init__()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    @classmethod
    def fit(
        cls, features: Tensor, kinds: Tensor, junk: Tensor, reach: float, names: Tensor | None = None, learnt: int = 0
    ) -> Self:
        """`kinds` numbers each image's class and domain. A mean's ceiling is `reach` of the way from junk to unusual.

        The backbone has `learnt` the first images, which puts them nearer to their means than new ones will be.
        """
        features, junk = F.normalize(features.float()), F.normalize(junk.float())
        _, kinds, counts = kinds.unique(return_inverse=True, return_counts=True)
        sums = features.new_zeros(len(counts), features.shape[1]).index_add_(0, kinds, features)
        directions = F.normalize(sums)
        # Each image is compared with its mean as that would be without it, as a new image is.
        cosines = features @ directions.T
        cosines[torch.arange(len(kinds)), kinds] = F.cosine_similarity(features, sums[kinds] - features)
        nearest = cosines.amax(1)
        unusual = (nearest[learnt:] if len(nearest) - learnt >= 1 / UNUSUAL else nearest).quantile(UNUSUAL)
        floor = (junk @ directions.T).max().minimum(1 - JUNK_DISTANCE * (1 - unusual))
        floor = floor.minimum(unusual - NARROWEST_RAMP / reach)
        ramps = [(floor, floor.lerp(unusual, reach))] * len(directions)
        if names is not None:
            floor, typical = (junk @ names.T).max(), (features @ names.T).amax(1).median()
            if typical > floor + NARROWEST_RAMP / NAME_REACH:
                directions = torch.cat([directions, names])
                ramps += [(floor, floor.lerp(typical, NAME_REACH))] * len(names)
        floors, ceilings = torch.tensor(ramps).T.clone()
        is_mean = torch.arange(len(directions)) < len(counts)
        return cls(directions=directions, floors=floors, ceilings=ceilings, is_mean=is_mean, unusual=unusual)

    def forward(self, logits: Tensor, features: Tensor) -> Tensor:
        """Log probabilities, which move towards equal ones as familiarity falls."""
        share = self.share(features)
        return (share * logits.float().softmax(1) + (1 - share) / logits.shape[1]).log()

    def share(self, features: Tensor) -> Tensor:
        """(B, 1): how much of each image's probability follows its logits."""
        ramps = (self._cosines(features) - self.floors) / (self.ceilings - self.floors)
        # Just under 1 at most, so that no probability is zero.
        return ramps.amax(1, keepdim=True).clamp(LEAST, 1 - 1e-6)

    def is_unusual(self, features: Tensor) -> Tensor:
        """True of about `UNUSUAL` of the images that are like the training images."""
        return self._cosines(features)[:, self.is_mean].amax(1) < self.unusual

    def shared_shift(self, features: Tensor) -> float:
        """The share of the images' departures from their nearest means that all have in common.

        Images from the source depart every way, and give about 0. A new style moves them together.
        """
        features, means = F.normalize(features.float()), self.directions[self.is_mean]
        cosines, nearest = (features @ means.T).max(1)
        departures = features - cosines[:, None] * means[nearest]
        # The mean product of two different images' departures, over that of an image's with itself.
        own = departures.square().sum().clamp_min(1e-12)
        return max(0.0, float((departures.sum(0).square().sum() - own) / own / max(1, len(features) - 1)))

    def _cosines(self, features: Tensor) -> Tensor:
        return F.normalize(features.float()) @ self.directions.T


def junk_images(size: tuple[int, int]) -> Tensor:
    """Images of nothing, the same at every call: blank frames, noise of several grains, and a gradient."""
    random, blank = torch.Generator().manual_seed(0), torch.ones(1, 3, *size)

    def noise(*shape: int) -> Tensor:
        return torch.rand(*shape, generator=random)

    frames = torch.cat([torch.tensor([0, 0.5, 1]).view(3, 1, 1, 1) * blank, noise(2, 3, 1, 1) * blank])
    grain = torch.cat([noise(1, 3, *size), noise(1, 1, *size) * blank, 0.1 * noise(1, 3, *size)])
    blots = [F.interpolate(noise(1, 3, side, side), size, mode="bilinear") for side in (3, 8, 32)]
    return torch.cat([frames, grain, *blots, torch.linspace(0, 1, size[1]) * blank])
