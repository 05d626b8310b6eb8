"""StarGAN (Choi et al. 2018): one generator for every direction among the sources."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import uniform
from sdg.core.data.bank import Batch
from sdg.core.data.sources import Sources
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.precision import outside_fp16
from sdg.core.translation.discriminators import Critic
from sdg.core.translation.gan import LARGEST_GRADIENT, Gan, GanSettings

PENALTY = 10.0


class StarGan(Gan):
    replayable = splittable = True
    scales: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "compact": {"lr": 4e-4, "steps": 8000, "batch_size": 16, "critic_steps": 1},
        "published": {"lr": 1e-4, "steps": 200_000, "batch_size": 16, "size": 128, "width": 64, "blocks": 6},
    }

    def __init__(self, settings: GanSettings, sources: Sources) -> None:
        super().__init__(settings, sources)
        self.critic = Critic(settings.width, settings.size, len(sources.names))

    def groups(self) -> dict[str, Group]:
        return {
            "generator": Group(self.translator.parameters(), clip=LARGEST_GRADIENT),
            "critic": Group(self.critic.parameters(), clip=LARGEST_GRADIENT),
        }

    def phase(self, engine: Engine) -> bool:
        """Whether it is the generator's turn too."""
        return (engine.step + 1) % self.settings.critic_steps == 0

    def step(self, engine: Engine) -> None:
        batch = engine.batch()
        targets = torch.randint_like(batch.domains, len(self.sources.names))
        engine.update("critic", self.critic_loss, batch, targets)
        if engine.phase:
            engine.update("generator", self.generator_loss, batch, targets)

    def critic_loss(self, batch: Batch, targets: Tensor) -> dict[str, Tensor]:
        fakes = self.translator.generators[0](batch.images, targets)
        realism, domains = self.critic(torch.cat([batch.images, fakes]))
        real, fake = realism.chunk(2)
        between = torch.lerp(batch.images, fakes, uniform(fakes)).requires_grad_()
        with outside_fp16(between.device):
            [slope] = torch.autograd.grad(self.critic(between)[0].sum(), between, create_graph=True)
        return {
            "wasserstein": fake.mean() - real.mean(),
            # Halved, as the slope is meant for pixels in [−1, 1].
            "penalty": PENALTY * (slope.flatten(1).norm(dim=1) / 2 - 1).square().mean(),
            "domain": F.cross_entropy(domains[: len(batch)], batch.domains),
        }

    def generator_loss(self, batch: Batch, targets: Tensor) -> dict[str, Tensor]:
        generator = self.translator.generators[0]
        fakes = generator(batch.images, targets)
        realism, domains = self.critic(fakes)
        return {
            # Doubled, as the published weight is for pixels in [−1, 1].
            "cycle": 2 * self.settings.cycle * F.l1_loss(generator(fakes, batch.domains), batch.images),
            "adversarial": -realism.mean(),
            "domain": F.cross_entropy(domains, targets),
        }
