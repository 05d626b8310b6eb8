"""CycleGAN (Zhu, Park, Isola and Efros 2017) between two domains."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.augment import uniform
from sdg.core.data.sources import Sources
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.translation.discriminators import PatchDiscriminator
from sdg.core.translation.gan import LARGEST_GRADIENT, Gan, GanSettings


class Pool(nn.Module):
    """Earlier translations, which keep a discriminator from adapting only to the latest generator."""

    images: Tensor

    def __init__(self, capacity: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(capacity, 3, *size, dtype=torch.float16))

    @processes.same_draws()
    def forward(self, new: Tensor, seen: int) -> Tensor:
        """Stores the new images until it is full. After that, it swaps each for a stored one half of the time."""
        room = self.images[seen : seen + len(new)]
        if len(room):
            room.copy_(new[: len(room)])
            return new
        slots = torch.randperm(len(self.images), device=new.device)[: len(new)]
        offered, stored = new[: len(slots)], self.images[slots].to(new.dtype)
        swap = uniform(offered) < 0.5
        self.images[slots] = torch.where(swap, offered, stored).half()
        return torch.cat([torch.where(swap, stored, offered), new[len(slots) :]])


class CycleGan(Gan):
    replayable = splittable = True
    scales: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "compact": {"lr": 4e-4, "steps": 3000, "batch_size": 8, "crop": 0.8},
        "published": {"lr": 2e-4, "epochs": 200, "batch_size": 2, "crop": 0.8, "size": 256, "width": 64, "blocks": 9},
    }

    def __init__(self, settings: GanSettings, sources: Sources) -> None:
        super().__init__(settings, sources)
        self.discriminators = nn.ModuleList(PatchDiscriminator(settings.width, settings.size) for _ in range(2))
        self.pools = nn.ModuleList(Pool(settings.pool, settings.size) for _ in range(2))

    def groups(self) -> dict[str, Group]:
        return {
            "generators": Group(self.translator.parameters(), clip=LARGEST_GRADIENT),
            "discriminators": Group(self.discriminators.parameters(), clip=LARGEST_GRADIENT),
        }

    def phase(self, engine: Engine) -> int:
        """How many images each pool holds."""
        return min(engine.step * self.settings.batch_size // 2, self.settings.pool)

    def step(self, engine: Engine) -> None:
        images = engine.batch().images
        reals = [images[0::2], images[1::2]]  # a batch alternates between the domains
        fakes: list[Tensor] = []
        engine.update("generators", self.generator_loss, reals, fakes)
        shown = [
            processes.share(pool(processes.whole(fake), engine.phase))
            for pool, fake in zip(self.pools, fakes, strict=True)
        ]
        engine.update("discriminators", self.discriminator_loss, reals, shown)

    def generator_loss(self, reals: list[Tensor], fakes: list[Tensor]) -> dict[str, Tensor]:
        """Summed over both directions. Each domain's fakes are left in `fakes`, for its discriminator."""
        generators, terms = self.translator.generators, []
        for target, source in ((0, 1), (1, 0)):
            fake, unchanged = generators[target](torch.cat([reals[source], reals[target]])).chunk(2)
            fakes.append(fake.detach())
            adversarial = (self.discriminators[target](fake) - 1).square().mean()
            cycle, identity = F.l1_loss(generators[source](fake), reals[source]), F.l1_loss(unchanged, reals[target])
            terms.append(torch.stack([adversarial, cycle, identity]))
        adversarial, cycle, identity = terms[0] + terms[1]
        # The published weights are for pixels in [−1, 1], where errors are twice as large.
        return {
            "cycle": 2 * self.settings.cycle * cycle,
            "identity": 2 * self.settings.identity * identity,
            "adversarial": adversarial,
        }

    def discriminator_loss(self, reals: list[Tensor], fakes: list[Tensor]) -> Tensor:
        losses = []
        for discriminator, real, fake in zip(self.discriminators, reals, fakes, strict=True):
            on_real, on_fake = discriminator(torch.cat([real, fake])).chunk(2)
            losses.append(((on_real - 1).square().mean() + on_fake.square().mean()) / 2)
        return losses[0] + losses[1]
