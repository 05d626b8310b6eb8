"""CycleGAN as it is usually written: fp32, one image of each domain a step, and torch's own layers and defaults."""

import random

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.translation.discriminators import PatchDiscriminator
from sdg.core.translation.gan import GanSettings
from sdg.core.translation.generator import Generator, Norm


class PlainCycleGan:
    """Its images are on the device already, so it pays nothing for data."""

    def __init__(self, settings: GanSettings, device: torch.device) -> None:
        self.settings = settings
        self.generators = nn.ModuleList(Generator(settings.width, settings.blocks).model for _ in range(2))
        self.judges = nn.ModuleList(PatchDiscriminator(settings.width, settings.size).layers for _ in range(2))
        self.optimizers = []
        for networks in (self.generators, self.judges):
            _use_torchs_norms(networks)
            self.optimizers.append(torch.optim.Adam(networks.to(device).parameters(), settings.lr, (0.5, 0.999)))
        self.reals = list(torch.rand(2, 1, 3, *settings.size, device=device) * 2 - 1)
        self.pools: list[list[Tensor]] = [[], []]

    def step(self) -> None:
        settings, reals, fakes, losses = self.settings, self.reals, [], []
        self.judges.requires_grad_(False)
        for target, source in ((0, 1), (1, 0)):
            fakes.append(fake := self._draw(reals[source], target))
            losses.append((self.judges[target](fake) - 1).square().mean())
            losses.append(settings.cycle * F.l1_loss(self._draw(fake, source), reals[source]))
            losses.append(settings.identity * F.l1_loss(self._draw(reals[target], target), reals[target]))
        _lower(losses, self.optimizers[0])

        self.judges.requires_grad_(True)
        losses = []
        for judge, real, fake, pool in zip(self.judges, reals, fakes, self.pools, strict=True):
            pool.append(fake.detach())
            shown = pool.pop(random.randrange(len(pool))) if len(pool) > settings.pool else pool[-1]
            losses.append(((judge(real) - 1).square().mean() + judge(shown).square().mean()) / 2)
        _lower(losses, self.optimizers[1])

    def _draw(self, images: Tensor, target: int) -> Tensor:
        return self.generators[target](images, None).tanh()


def _lower(losses: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    optimizer.zero_grad()
    torch.stack(losses).sum().backward()
    optimizer.step()


def _use_torchs_norms(network: nn.Module) -> None:
    for parent in list(network.modules()):
        channels = 0
        for name, layer in list(parent.named_children()):
            channels = getattr(layer, "out_channels", channels)
            if isinstance(layer, Norm):
                setattr(parent, name, nn.InstanceNorm2d(channels))
