from typing import Annotated, Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.bank import Batch
from sdg.core.data.shifts import RESTYLING
from sdg.core.engine import processes
from sdg.core.losses import disagreement
from sdg.core.method import Method, MethodSettings
from sdg.settings import Several

VIEWS = 3


class RandConvSettings(MethodSettings):
    variant: Literal["mix", "image"] = "mix"
    """`mix` blends the filtered image with the original; `image` takes one or the other."""
    kernels: Several[Annotated[int, Field(gt=0)]] = (1, 3, 5, 7)
    """The odd kernel sides to draw from."""
    consistency: float = Field(10.0, ge=0)
    """Weight of the disagreement between three views. The paper uses 5 with `variant=image`."""

    @field_validator("kernels")
    @classmethod
    def _odd(cls, sides: tuple[int, ...]) -> tuple[int, ...]:
        if not sides or not all(side % 2 for side in sides):
            raise ValueError("give one or more odd sides, such as 1,3,5")
        return sides


class RandConv(Method):
    """Random convolutions change texture and keep shape; predictions must agree across them (Xu et al. 2021)."""

    Settings = RandConvSettings
    settings: RandConvSettings
    splittable = True
    trains_on = RESTYLING

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.network(self.inputs(batch)).unflatten(0, (VIEWS, -1))
        return {
            "task": self.task.loss(logits[0], batch.labels),
            "consistency": self.settings.consistency * disagreement(logits),
        }

    def inputs(self, batch: Batch) -> Tensor:
        return torch.cat([self.filtered(batch.images) for _ in range(VIEWS)])

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return [("filtered", self.filtered(batch.images)) for _ in range(4)]

    @processes.same_draws()
    def filtered(self, images: Tensor) -> Tensor:
        """The whole batch through one random filter, which acts on pixels in [−1, 1]."""
        side = self.settings.kernels[torch.randint(len(self.settings.kernels), ())]
        kernel = torch.randn(3, 3, side, side, device=images.device) / (3 * side * side) ** 0.5
        filtered = (F.conv2d(2 * images - 1, kernel, padding=side // 2).float() + 1) / 2
        share = torch.rand((), device=images.device)
        return self.restyled(images, images.lerp(filtered, share if self.settings.variant == "mix" else share.round()))
