"""ShapeMix's views: each part of a batch is redrawn in another way."""

from collections.abc import Callable
from itertools import accumulate
from typing import Self

import torch
from pydantic import model_validator
from torch import Tensor

from sdg.core.data.augment import uniform
from sdg.core.data.bank import Batch
from sdg.core.data.drawing import flat_colours, foreground, line_drawing
from sdg.core.data.operations import OPERATIONS
from sdg.core.data.shifts import RESTYLING
from sdg.core.data.textures import textured
from sdg.core.method import SMALL_IMAGE, Method, MethodSettings
from sdg.core.networks.stylizer import Stylizer
from sdg.settings import Fraction

IMAGES_PER_STYLE = 4
KEEPING_COLOURS = ("ShearX", "Rotate", "Sharpness")


class ViewSettings(MethodSettings):
    lines: Fraction = 0.25
    """Share of the images that become line drawings."""
    flats: Fraction = 0.35
    """Share that become flat regions of colour."""
    stylized: Fraction = 0.1
    """Share that go through StyDeSty's stylizer, with random weights."""
    retouched: Fraction = 0.25
    """Share that get one of AutoAugment's operations."""
    textured: Fraction = 0.0
    """Share whose subject and background get random textures. What the five shares leave is not changed."""
    cut_out: Fraction = 0.7
    """Share of the line drawings and flat regions whose background is left white."""

    @property
    def shares(self) -> tuple[float, ...]:
        return self.lines, self.flats, self.stylized, self.retouched, self.textured

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if round(sum(self.shares), 6) > 1:
            total = sum(self.shares)
            raise ValueError(f"lines, flats, stylized, retouched and textured add up to {total:g}, which is over 1")
        return self


class ViewMethod(Method):
    """A method whose inputs are the views."""

    settings: ViewSettings
    trains_on = (*RESTYLING, "blur")

    def setup(self) -> None:
        is_small = min(self.settings.size) < SMALL_IMAGE
        self.stylizer = Stylizer(self.settings.size, (3,) if is_small else (5, 9), ((3, 3),), blend=0.8)

    @property
    def kinds(self) -> dict[str, Callable[[Tensor], Tensor]]:
        return {
            "lines": lambda images: self._drawn(line_drawing, images),
            "flats": lambda images: self._drawn(flat_colours, images),
            "stylized": self._stylized,
            "retouched": self._retouched,
            "textured": self._textured,
        }

    def inputs(self, batch: Batch) -> Tensor:
        return self.views(batch.images)

    @torch.no_grad()
    def views(self, images: Tensor) -> Tensor:
        """A batch is in random order, so each kind of view can take a fixed slice, which keeps the shapes fixed."""
        ends = [round(total * len(images)) for total in accumulate(self.settings.shares)]
        *parts, unchanged = images.tensor_split(ends)
        changed = [view(part) for view, part in zip(self.kinds.values(), parts, strict=True) if len(part)]
        return torch.cat([*changed, unchanged])

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        kinds = zip(self.kinds.items(), self.settings.shares, strict=True)
        return [(name, view(batch.images)) for (name, view), share in kinds if share]

    def _drawn(self, draw: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            kept = torch.where(uniform(images) < self.settings.cut_out, foreground(images), 1.0)
            return self.restyled(images, 1 - (1 - draw(images)) * kept)

    def _stylized(self, images: Tensor) -> Tensor:
        return self.restyled(images, torch.cat([self.stylizer(part) for part in images.split(IMAGES_PER_STYLE)]))

    def _textured(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return self.restyled(images, textured(images))

    def _retouched(self, images: Tensor) -> Tensor:
        """As TrivialAugment does (Müller and Hutter 2021): one operation, at any strength."""
        names = OPERATIONS if self.settings.recolour else KEEPING_COLOURS
        choice, strength, sign = uniform(images, 0, len(names)).floor(), uniform(images), uniform(images, -1, 1).sign()
        result = images
        for number, name in enumerate(names):
            result = torch.where(choice == number, OPERATIONS[name](images, strength, sign), result)
        return result
