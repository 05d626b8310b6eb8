import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import beta, boxes
from sdg.core.data.bank import Batch
from sdg.core.methods.mixup import Mixup, MixupSettings


class CutMixSettings(MixupSettings):
    concentration: float = Field(1.0, gt=0)
    """Both parameters of the Beta distribution of the share of the image that is kept."""


class CutMix(Mixup):
    """Paste a box from another image, and mix the labels by area (Yun et al. 2019)."""

    Settings = CutMixSettings
    settings: CutMixSettings
    replayable = splittable = True

    def mix(self, batch: Batch) -> tuple[Tensor, Tensor]:
        images = batch.images
        side = (1 - beta(self.settings.concentration, 1, images.device)).sqrt()
        box = boxes(images[:1], side * images.shape[2], side * images.shape[3])
        partners = torch.randperm(len(batch), device=images.device)
        labels = F.one_hot(batch.labels, len(self.sources.classes)).float()
        return torch.where(box, images[partners], images), torch.lerp(labels, labels[partners], box.float().mean())
