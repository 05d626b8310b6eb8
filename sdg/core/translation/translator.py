"""A translator as it is saved and used."""

from collections.abc import Mapping
from itertools import permutations
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from sdg.core.data.bank import ImageBank, Rows, resize, send, to_bytes, to_float
from sdg.core.translation.generator import Generator
from sdg.settings import Settings, Size

Kind = Literal["cyclegan", "stargan"]


class TranslatorBlueprint(Settings):
    kind: Kind
    domains: tuple[str, ...]
    size: Size
    width: int
    blocks: int


class Translator(nn.Module):
    """A CycleGAN's generator for each direction, or a StarGAN's one for all. Generator i draws in domain i."""

    def __init__(self, blueprint: TranslatorBlueprint) -> None:
        super().__init__()
        self.blueprint, self.domains = blueprint, blueprint.domains
        styles = [0, 0] if blueprint.kind == "cyclegan" else [len(self.domains)]
        self.generators = nn.ModuleList(Generator(blueprint.width, blueprint.blocks, count) for count in styles)

    @property
    def directions(self) -> list[tuple[str, str]]:
        return list(permutations(self.domains, 2))

    def forward(self, images: Tensor, target: str) -> Tensor:
        """Works at the size that it was trained at, and answers in the size that it was given."""
        number, small = self.domains.index(target), resize(images, self.blueprint.size)
        if self.blueprint.kind == "cyclegan":
            result = self.generators[number](small)
        else:
            result = self.generators[0](small, torch.full((len(images),), number, device=images.device))
        return resize(result, (images.shape[2], images.shape[3]))

    @torch.no_grad()
    def redraw(self, pixels: Tensor, target: str) -> Tensor:
        """From stored pixels to stored pixels, so that cached and live translations are the same thing."""
        return to_bytes(self(to_float(pixels, (pixels.shape[1], pixels.shape[2])), target))


def targets_of(source: str, domains: tuple[str, ...]) -> list[str]:
    """The domains that a source's images are translated into, in order."""
    return [domain for domain in domains if domain != source]


class LiveTranslation:
    """Stands in for an array of cached translations, and computes the rows that are asked for."""

    def __init__(
        self, number: int, bank: ImageBank, domains: tuple[str, ...], routes: Mapping[tuple[str, str], Translator]
    ) -> None:
        self.bank = bank
        targets = [targets_of(source, domains)[number] for source in domains]
        self.routes = [(routes[source, target], target) for source, target in zip(domains, targets, strict=True)]

    def take(self, rows: Rows, device: torch.device) -> Tensor:
        pixels = self.bank.images.take(rows, device)
        for domain in np.unique(self.bank.domains[rows]):
            translator, target = self.routes[domain]
            indices = send(np.flatnonzero(self.bank.domains[rows] == domain), device)
            pixels[indices] = translator.redraw(pixels[indices], target)
        return pixels
