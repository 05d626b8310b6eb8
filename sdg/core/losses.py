"""Distances between the features of images and of their restyled copies. All compute in fp32."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.core.networks.adain import Features, tensors_of


def alignment(features: Features) -> Tensor:
    """Mean squared difference between the two halves of the batch, averaged over the tensors of a cut."""
    halves = (tensor.float().chunk(2) for tensor in tensors_of(features))
    return torch.stack([F.mse_loss(first, second) for first, second in halves]).mean()


def negative_log_likelihood(samples: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Of `samples` under a diagonal Gaussian: twice the mean per dimension, without the constant."""
    return ((samples - mean).square() * (-log_variance).exp() + log_variance).mean()


def club(samples: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """The sampled CLUB upper bound on the mutual information between `samples` and the Gaussians' inputs."""
    shuffled = samples[torch.randperm(len(samples), device=samples.device)]
    excess = (shuffled - mean).square() - (samples - mean).square()
    return (excess * (-log_variance).exp()).sum(1).mean() / 2


def mmd(first: Tensor, second: Tensor) -> Tensor:
    """Squared maximum mean discrepancy, with five Gaussian kernels of ¼ to 4 times the mean squared distance."""
    with torch.autocast(first.device.type, enabled=False):
        points = torch.cat([first, second]).float()
        points = points - points.mean(0)
        products = points @ points.T
        lengths = products.diagonal()
        distances = (lengths[:, None] + lengths - 2 * products).clamp_min(0)
        bandwidth = (distances.detach().sum() / (len(points) * (len(points) - 1))).clamp_min(1e-8)
        kernel = torch.stack([(-distances / (bandwidth * 2.0**power)).exp() for power in range(-2, 3)]).sum(0)
        n = len(first)
        return kernel[:n, :n].mean() + kernel[n:, n:].mean() - 2 * kernel[:n, n:].mean()
