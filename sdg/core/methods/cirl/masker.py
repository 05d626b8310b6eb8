"""CIRL's masker: a soft choice of the feature dimensions that say most about the class."""

import torch
from torch import Tensor, nn

TEMPERATURE = 0.5


class Masker(nn.Module):
    def __init__(self, features: int, hidden: int, draws: int) -> None:
        super().__init__()
        self.draws = draws
        self.layers = nn.Sequential(
            *(nn.Linear(features, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout()),
            *(nn.Linear(hidden, hidden), nn.BatchNorm1d(hidden), nn.ReLU()),
            *(nn.Linear(hidden, features), nn.BatchNorm1d(features, affine=False)),
        )

    def forward(self, features: Tensor) -> Tensor:
        logits = self.layers(features).float()
        # Gumbel noise is −log(−log u) for a uniform u.
        gumbel = -logits.new_empty(self.draws, logits.shape[1]).uniform_(1e-20, 1).log_().neg_().log_()
        return soft_top(logits, gumbel)


def soft_top(logits: Tensor, noise: Tensor) -> Tensor:
    """The elementwise maximum, over the K rows of `noise`, of softmax((logits + row) / temperature).

    The batch shares the noise, so each softmax is a product of two factors over one entry of a matrix product,
    and no (B, K, D) tensor is kept for the backward pass.
    """
    with torch.autocast(logits.device.type, enabled=False):
        scores, noise_factors = (logits / TEMPERATURE).softmax(1), (noise / TEMPERATURE).softmax(1).T.contiguous()
        scales = 1 / (scores @ noise_factors)  # (B, K)
        chunk = max(1, (2**20 if logits.is_cpu else 2**26) // noise_factors.numel())
        winners = torch.cat([(part[:, None] * noise_factors).max(2).indices for part in scales.detach().split(chunk)])
        return scores * noise_factors.T.gather(0, winners) * scales.gather(1, winners)
