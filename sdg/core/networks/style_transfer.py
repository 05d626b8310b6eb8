"""A destylizer that knows nothing of the task: it redraws each image in the average style of the source."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.networks.adain import AdaIN

WIDTH = 32


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, padding_mode="replicate")


class StyleTransfer(nn.Module):
    """Encoder, AdaIN, decoder (Huang and Belongie 2017), from normalised images to normalised images."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(_layer(3, WIDTH), nn.ReLU(), _layer(WIDTH, 2 * WIDTH, stride=2), nn.ReLU())
        self.style = AdaIN(torch.empty(1, 2 * WIDTH, 2, 2), 1)
        self.decoder = nn.Sequential(_layer(2 * WIDTH, 2 * WIDTH), nn.ReLU(), _layer(2 * WIDTH, 12), nn.PixelShuffle(2))

    def forward(self, images: Tensor) -> Tensor:
        return self._decode(self.style(self.encoder(images)), images)

    def reconstruction_loss(self, images: Tensor) -> Tensor:
        """In its own style an image must come back unchanged. The batch's average style becomes the common one."""
        features = self.encoder(images)
        self.style.match(features)
        return F.l1_loss(self._decode(features, images).float(), images)

    def _decode(self, features: Tensor, images: Tensor) -> Tensor:
        return self.decoder(features)[..., : images.shape[2], : images.shape[3]]
