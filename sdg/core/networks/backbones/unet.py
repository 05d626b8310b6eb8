"""The depth U-Net that StyDeSty takes from GASDA (Zhao et al. 2019). Its one cut holds three skips and the bottom."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.networks.backbones.loading import loaded
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights
from sdg.settings import MAX_SIDE

SKIP_GAINS = (0.1, 0.05, 0.01)  # from deep to shallow


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.PReLU()]


def _layer(inputs: int, outputs: int, side: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, side, padding="same", bias=False), *_activation(outputs)]


def _upward(inputs: int, middle: int, outputs: int) -> nn.Module:
    doubling = nn.ConvTranspose2d(middle, outputs, 3, 2, padding=1, output_padding=1, bias=False)
    return nn.Sequential(*_layer(inputs, middle), doubling, *_activation(outputs))


class Dilated(nn.Module):
    """A residual block that looks at three ranges side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False) for dilation in (1, 3, 5)
        )
        fusion = nn.Conv2d(3 * width, width, 3, padding=1, bias=False)
        self.fuse = nn.Sequential(*_activation(3 * width), fusion, nn.BatchNorm2d(width))
        self.activation = nn.PReLU()

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(features + self.fuse(torch.cat([branch(features) for branch in self.branches], 1)))


class Encoder(nn.Module):
    """Images to maps at ½, ¼, ⅛ and 1/16 of their size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        levels = [_layer(3, width, 7)]
        levels += [_layer(a * width, b * width) + _layer(b * width, b * width) for a, b in pairwise((1, 2, 4, 8))]
        self.levels = nn.ModuleList(nn.Sequential(*layers, nn.AvgPool2d(2)) for layers in levels)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [images]
        for level in self.levels:
            maps.append(level(maps[-1]))
        return tuple(maps[1:])


class Decoder(nn.Module):
    """To the last hidden map, at full size. Its last three channels are the coarse estimates of log depth."""

    def __init__(self, width: int) -> None:
        super().__init__()
        dilated = (Dilated(8 * width) for _ in range(3))
        self.bottom = nn.Sequential(*dilated, _upward(8 * width, 8 * width, 4 * width))
        # Each level takes the one below, a skip as wide, and the estimate before it if there is one.
        inputs, widths = (8 * width, 4 * width + 1, 2 * width + 1), (2 * width, width, width // 2)
        self.levels = nn.ModuleList(_upward(count, 4 * out, out) for count, out in zip(inputs, widths, strict=True))
        self.estimators = nn.ModuleList(nn.Conv2d(count, 1, 3, padding=1) for count in inputs)

    def forward(self, maps: tuple[Tensor, ...]) -> Tensor:
        *skips, bottom = maps
        features = self.bottom(bottom)
        estimates: list[Tensor] = []
        for skip, gain, level, estimator in zip(skips[::-1], SKIP_GAINS, self.levels, self.estimators, strict=True):
            joined = torch.cat([features, gain * skip, *estimates[-1:]], 1)
            features = level(joined)
            estimates = [F.interpolate(estimate, scale_factor=2.0) for estimate in (*estimates, estimator(joined))]
        return torch.cat([features, *estimates], 1)


def _build(width: int, size: tuple[int, int], weights: Weights | None) -> Blocks:
    return loaded({"encoder": Encoder(width), "decoder": Decoder(width)}, weights)


def unet(description: str, width: int, lr: float) -> Backbone:
    return Backbone(
        description,
        partial(_build, width),
        cuts=("encoder",),
        sides=range(32, MAX_SIDE + 1, 16),
        from_scratch=True,
        task="depth",
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        defaults={"optimizer": "adam", "lr": lr, "weight_decay": 0, "schedule": "cosine", "batch_size": 8},
    )
