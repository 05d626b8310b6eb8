"""A linear head in closed form, from running sums of features."""

import math

import torch
from torch import Tensor, nn

NO_CLASS = -1


class Ridge(nn.Module):
    """Ridge regression onto the classes, all of which count alike. Its memory does not grow with the images.

    Images labelled NO_CLASS are regressed onto equal scores.
    """

    counts: Tensor
    sums: Tensor
    products: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        shapes = {"counts": (1 + classes, 1), "sums": (1 + classes, width), "products": (width, width)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    @property
    def mean(self) -> Tensor:
        return self.sums.sum(0) / self.counts.sum()

    def add(self, features: Tensor, labels: Tensor) -> None:
        features, labels = features.to(self.sums.device).double(), labels.to(self.sums.device)
        members = (torch.arange(NO_CLASS, len(self.counts) - 1, device=labels.device)[:, None] == labels).double()
        self.counts += members.sum(1, keepdim=True)
        self.sums += members @ features
        self.products += features.T @ features

    @torch.no_grad()
    def fit(self, head: nn.Module, shrinkage: float) -> None:
        """`shrinkage` is in units of the features' mean variance. The more of it, the nearer to class means."""
        assert isinstance(head, nn.Linear)
        covariance = self.products / self.counts.sum() - self.mean.outer(self.mean)
        covariance.diagonal().add_(shrinkage * covariance.diagonal().mean().abs() + 1e-8)
        seen = self.counts[1:] > 0
        classless, means = (self.sums / self.counts.clamp_min(1)).tensor_split([1])
        centre = means.sum(0) / seen.sum()
        offsets = (means - centre) * seen
        weight = torch.linalg.solve(covariance, offsets.T).T
        # Scaled so that a typical image gives its class about 0.9: with a logit of log(9 K) against K − 1 near zero,
        # the softmax is 9 K / (10 K − 1).
        typical = (weight * offsets).sum() / seen.sum()
        weight *= math.log(9 * len(means)) / typical.clamp_min(1e-3)
        head.weight.copy_(weight.to(head.weight.dtype))
        bias = -weight @ centre.lerp(classless[0], self.counts[0] / self.counts.sum())
        head.bias.copy_(bias.to(head.bias.dtype))
