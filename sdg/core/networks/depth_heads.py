"""From the U-Net's last hidden map to depth in metres."""

import torch
from torch import Tensor, nn

from sdg.core.networks.heads import Embedding

COARSE = 3  # the last channels of the map are the decoder's own estimates
# An output of zero means 10 m, and none is more than e¹⁰ times nearer or further.
TYPICAL_METRES, LOG_RANGE = 10.0, 10.0


class DepthHead(nn.Module):
    """Gives (B, 1, H, W) metres. In training, the coarse estimates follow as further channels."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.estimator = nn.Conv2d(features, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        estimates = self.estimator(features).float()
        if self.training:
            estimates = torch.cat([estimates, features[:, -COARSE:].float()], 1)
        return TYPICAL_METRES * (LOG_RANGE * (estimates / LOG_RANGE).tanh()).exp()


class GaussianDepthHead(nn.Module):
    """`GaussianHead` for a map: each pixel's features are the mean. The variance starts at 1, and adds no noise."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.log_variance = nn.Conv2d(features, features, 1)
        self.classifier = DepthHead(features)
        for parameter in self.log_variance.parameters():
            nn.init.zeros_(parameter)

    def embed(self, features: Tensor) -> Embedding:
        mean = features.float()
        return Embedding(mean, mean, self.log_variance(features).float().clamp_min(0))

    def forward(self, features: Tensor) -> Tensor:
        return self.classifier(features)
