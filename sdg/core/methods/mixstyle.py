import torch
from pydantic import Field
from torch import Tensor

from sdg.core.data.augment import beta
from sdg.core.data.bank import Batch
from sdg.core.data.shifts import RESTYLING
from sdg.core.method import Method, MethodSettings
from sdg.core.methods._styles import style_layers, style_of
from sdg.core.networks.adain import Features, tensors_of
from sdg.settings import Fraction, Name, Several


class MixStyleSettings(MethodSettings):
    layers: Several[Name] = ()
    """The cuts at which styles are mixed. By default the ends of the first three stages, but not the last map."""
    chance: Fraction = 0.5
    """How often a layer mixes a batch."""
    concentration: float = Field(0.1, gt=0)
    """An image keeps a share of its own style drawn from Beta(concentration, concentration)."""


class MixStyle(Method):
    """Blends the channel statistics of each image's early features with another image's (Zhou et al. 2021)."""

    Settings = MixStyleSettings
    settings: MixStyleSettings
    revision = 2
    replayable = splittable = True
    tasks = ("classification", "depth")
    trains_on = RESTYLING

    def setup(self) -> None:
        self.layers = style_layers(self.network, self.settings.layers, stages=3)

    def loss(self, batch: Batch) -> Tensor:
        features: Features = batch.images
        after = None
        for layer in self.layers:
            features, after = self.mix(self.network.run(features, after, layer)), layer
        return self.task.loss(self.network.head(self.network.run(features, after)), batch.labels)

    def mix(self, features: Features) -> Features:
        first = tensors_of(features)[0]
        count, device = len(first), first.device
        borrowed = beta(self.settings.concentration, count, device)
        borrowed *= torch.rand((), device=device) < self.settings.chance
        partners, channel_dim = torch.randperm(count, device=device), self.network.backbone.channel_dim
        mixed = tuple(borrow_style(tensor, partners, borrowed, channel_dim) for tensor in tensors_of(features))
        return mixed[0] if isinstance(features, Tensor) else mixed


def borrow_style(features: Tensor, partners: Tensor, share: Tensor, channel_dim: int) -> Tensor:
    """Move each image's style towards its partner's by its share."""
    mean, deviation = style_of(features, channel_dim)
    share = share.view(-1, *[1] * (features.ndim - 1))
    gain = deviation.lerp(deviation[partners], share) / deviation
    shift = mean.lerp(mean[partners], share) - gain * mean
    return torch.addcmul(shift, features, gain).to(features.dtype)
