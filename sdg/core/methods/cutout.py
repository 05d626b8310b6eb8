import torch
from pydantic import Field
from torch import Tensor

from sdg.core.data.augment import boxes
from sdg.core.data.bank import Batch
from sdg.core.method import Method, MethodSettings


class CutoutSettings(MethodSettings):
    hole: int = Field(16, gt=0)
    """Side of the square that is blanked, in pixels."""


class Cutout(Method):
    """Blank one random square of each image (DeVries and Taylor 2017)."""

    Settings = CutoutSettings
    settings: CutoutSettings
    replayable = splittable = True
    trains_on = ()

    def inputs(self, batch: Batch) -> Tensor:
        hole = boxes(batch.images, self.settings.hole, self.settings.hole)
        return torch.where(hole, self.network.mean, batch.images)  # zero, once normalised

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return [("cut out", self.inputs(batch))]
