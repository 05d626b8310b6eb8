"""The networks that generators are trained against. Both take images in [0, 1]."""

import math
from itertools import pairwise

from torch import Tensor, nn

from sdg.core.translation.generator import Norm, initialise


class PatchDiscriminator(nn.Module):
    """CycleGAN's: one score for each 70×70 patch. Images under 64 px get one halving fewer."""

    def __init__(self, width: int, size: tuple[int, int]) -> None:
        super().__init__()
        strides = (2, 2, 1) if min(size) >= 64 else (2, 1)
        layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)]
        for stride in strides:
            layers += [nn.Conv2d(width, 2 * width, 4, stride, 1), Norm(2 * width), nn.LeakyReLU(0.2)]
            width *= 2
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, 1, 4, 1, 1))
        initialise(self)

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(2 * images - 1).float()


class Critic(nn.Module):
    """StarGAN's: how real each image looks, and which domain it seems to be from."""

    def __init__(self, width: int, size: tuple[int, int], domains: int) -> None:
        super().__init__()
        widths = [3, *(width * 2**level for level in range(min(6, int(math.log2(min(size))) - 1)))]
        stages = [(nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.01)) for before, after in pairwise(widths)]
        self.layers = nn.Sequential(*(layer for stage in stages for layer in stage))
        self.realism = nn.Conv2d(widths[-1], 1, 3, padding=1, bias=False)
        self.domain = nn.Linear(widths[-1], domains, bias=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(2 * images - 1)
        return self.realism(features).float().mean((1, 2, 3)), self.domain(features.mean((2, 3))).float()
