"""The destylization layer: give every image's features the same learned channel statistics."""

import torch
from torch import Tensor, nn

from sdg.core.networks.instance_norm import EPSILON, centre_and_gain

# What crosses a cut: one activation, or several where skip connections cross it too.
Features = Tensor | tuple[Tensor, ...]


def tensors_of(features: Features) -> tuple[Tensor, ...]:
    return (features,) if isinstance(features, Tensor) else features


class AdaIN(nn.Module):
    """Instance norm with a learned scale and shift, for maps and for tokens."""

    unit: Tensor  # the typical size of the scales at the start

    def __init__(self, example: Tensor, channel_dim: int) -> None:
        super().__init__()
        channel_dim %= example.ndim
        self.positions = tuple(dim for dim in range(1, example.ndim) if dim != channel_dim)
        self.shape = [-1 if dim == channel_dim else 1 for dim in range(example.ndim)]
        self.scale = nn.Parameter(torch.ones(example.shape[channel_dim]))
        self.shift = nn.Parameter(torch.zeros(example.shape[channel_dim]))
        self.register_buffer("unit", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        centred, gain = centre_and_gain(features, self.positions)
        scale, shift = (self.scale.view(self.shape) * gain).to(centred.dtype), self.shift.view(self.shape)
        return torch.addcmul(shift.to(centred.dtype), centred, scale).to(features.dtype)

    @torch.no_grad()
    def match(self, features: Tensor) -> None:
        """Take the average style of these features as the common one."""
        variance, mean = torch.var_mean(features.float(), self.positions, correction=0)
        self.scale.copy_((variance + EPSILON).sqrt().mean(0))
        self.shift.copy_(mean.mean(0))
        self.unit.copy_(self.scale.square().mean().sqrt())


class Destylizer(nn.ModuleList):
    """One AdaIN for each tensor that crosses a cut."""

    def __init__(self, example: Features, channel_dim: int) -> None:
        super().__init__(AdaIN(tensor, channel_dim) for tensor in tensors_of(example))

    def forward(self, features: Features) -> Features:
        results = tuple(layer(tensor) for layer, tensor in zip(self, tensors_of(features), strict=True))
        return results[0] if isinstance(features, Tensor) else results

    def in_units(self, features: Features) -> tuple[Tensor, ...]:
        """The output as if the scales had started at 1, so that distances mean the same at every cut."""
        return tuple(
            tensor / layer.get_buffer("unit") for layer, tensor in zip(self, tensors_of(features), strict=True)
        )

    def match(self, features: Features) -> None:
        for layer, tensor in zip(self, tensors_of(features), strict=True):
            assert isinstance(layer, AdaIN)
            layer.match(tensor)
