"""M-ADA's model of a domain: a small auto-encoder whose codes a critic holds to a Gaussian."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SIDE, HIDDEN, CODE = 32, 400, 20
PRIOR_WEIGHT = 100 / 32  # the paper's 100 is relative to a reconstruction loss summed over 32 images


class WassersteinAutoEncoder(nn.Module):
    """It sees every image at 32 px, so that its size does not grow with theirs."""

    def __init__(self) -> None:
        super().__init__()
        pixels = 3 * SIDE * SIDE
        self.coder = nn.Sequential(_two_layers(pixels, HIDDEN, CODE), _two_layers(CODE, HIDDEN, pixels))
        self.critic = _two_layers(CODE, 128, 1)

    def reset(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()

    def forward(self, images: Tensor) -> Tensor:
        """The reconstructions, flattened."""
        return self.coder(_pixels(images)).float().sigmoid()

    def loss(self, images: Tensor) -> dict[str, Tensor]:
        (encoder, decoder), pixels = self.coder, _pixels(images)
        codes = encoder(pixels)
        errors = F.binary_cross_entropy_with_logits(decoder(codes).float(), pixels.clamp(0, 1), reduction="sum")
        return {"reconstruction": errors / len(images), "prior": PRIOR_WEIGHT * F.softplus(-self.critic(codes)).mean()}

    def critic_loss(self, images: Tensor) -> Tensor:
        codes = self.coder[0](_pixels(images))
        return (F.softplus(self.critic(codes)) + F.softplus(-self.critic(torch.randn_like(codes)))).mean()


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _pixels(images: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(images.float(), SIDE).flatten(1)
