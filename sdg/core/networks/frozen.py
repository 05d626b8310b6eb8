"""A network whose backbone is its pretrained one, so that its features can come from a cache."""

import torch
from torch import Tensor

from sdg.core.networks.backbones.spec import Weights
from sdg.core.networks.network import Blueprint, Network
from sdg.core.precision import Precision, autocast


class FrozenNetwork(Network):
    """The backbone always computes as it did for the cache, so that `predict` agrees with `evaluate`."""

    def __init__(self, blueprint: Blueprint, weights: Weights | None = None) -> None:
        super().__init__(blueprint, weights)
        self.precision: Precision = blueprint.precision

    def features(self, images: Tensor) -> Tensor:
        with autocast(self.precision, images.device):
            return self.run(images).to(torch.float32)
