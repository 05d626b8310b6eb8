"""From a feature vector to class scores."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Embedding(NamedTuple):
    sample: Tensor  # what the classifier sees; the mean, outside training
    mean: Tensor
    log_variance: Tensor


class GaussianHead(nn.Module):
    """A last hidden layer that is a distribution, so that it can score how likely another embedding is."""

    NOISE = 0.2

    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.mean = nn.Linear(features, hidden)
        self.log_variance = nn.Linear(features, hidden)
        self.classifier = nn.Linear(hidden, classes)

    def embed(self, features: Tensor) -> Embedding:
        mean = F.leaky_relu(self.mean(features)).float()
        log_variance = F.relu(self.log_variance(features)).float()
        noise = self.NOISE * (log_variance / 2).exp() * torch.randn_like(mean) if self.training else 0
        return Embedding(mean + noise, mean, log_variance)

    def forward(self, features: Tensor) -> Tensor:
        return self.classifier(self.embed(features).sample)
