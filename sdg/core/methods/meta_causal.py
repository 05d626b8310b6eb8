import math

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from sdg.core.data.augment import uniform
from sdg.core.data.bank import Batch
from sdg.core.data.factors import FACTORS, Factor
from sdg.core.data.shifts import RESTYLING
from sdg.core.method import Method, MethodSettings
from sdg.core.modes import eval_mode
from sdg.core.networks.causal import CausalNetwork

SINGLE_MAGNITUDE = 4 / 30


class MetaCausalSettings(MethodSettings):
    levels: int = Field(2, gt=0, le=31)
    """Magnitudes at which each factor is tried on an image, in training and in prediction. The paper has 7 or 11."""
    single_factors: int = Field(2, gt=0, le=len(FACTORS))
    """Copies of each image that one factor alone has changed. The paper makes one for every factor."""


class MetaCausal(Method):
    """Simulates a shift, infers its causes by intervening on them, and undoes it in features (Chen et al. 2023)."""

    Settings = MetaCausalSettings
    settings: MetaCausalSettings
    splittable = True
    head = "causal"
    trains_on = (*RESTYLING, "blur", "noise")
    network: CausalNetwork

    def setup(self) -> None:
        self.network.levels, self.network.may_turn = self.settings.levels, self.settings.flip
        self.factors = list(self.network.factors.values())

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        network, labels, count = self.network, batch.labels, len(batch)
        images, chosen = self._versions(batch.images)
        source, shifted, singles = network.run(images).split([count, count, chosen.numel()])

        # Interventions see the network as prediction will, and leave its batch statistics alone.
        auxiliary = images[count : 2 * count]
        with eval_mode(network):
            with torch.no_grad():
                logits = network.head(network.run(auxiliary))
            blame = network.blame(auxiliary, logits)

        by_factor = torch.cat([shifted.expand(len(chosen), -1, -1), singles.unflatten(0, chosen.shape)], dim=1)
        shifted, singles = network.mappings(by_factor).tensor_split([count], dim=1)
        rows = chosen.flatten()
        return {
            "task": self.task.loss(network.head(source), labels),
            "auxiliary": self._mismatch((blame * shifted).sum(0), source, labels),
            "factors": self._mismatch(singles.flatten(0, 1), source[rows], labels[rows]),
        }

    def inputs(self, batch: Batch) -> Tensor:
        return self._versions(batch.images)[0]

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        auxiliary = [("auxiliary", self.simulate(batch.images)) for _ in range(2)]
        return auxiliary + [(name, self._single(batch.images, factor)) for name, factor in self.network.factors.items()]

    def simulate(self, images: Tensor) -> Tensor:
        """Each image through 1 to K random factors at one magnitude: its own subset of the batch's sequence."""
        count, slots, device = len(images), len(self.factors), images.device
        lengths = torch.randint(1, slots + 1, (count,), device=device)
        taken = torch.rand(slots, count, device=device).argsort(0) < lengths
        magnitude, changed = uniform(images), images
        for number, takes in zip(torch.randint(slots, (slots,)).tolist(), taken[..., None, None, None], strict=True):
            factor = self.factors[number]
            signed = _signed(magnitude, factor)
            changed = factor.apply(changed, signed, None).where(takes, changed)
            if factor.moves and not self.settings.recolour:  # the colours to keep move too
                images = factor.apply(images, signed, None).where(takes, images)
        return self.restyled(images, changed)

    def _versions(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The images, their auxiliary copies, then the single-factor copies of the images chosen (K, n)."""
        count, factors = len(images), len(self.factors)
        each = min(count, math.ceil(self.settings.single_factors * count / factors))
        chosen = torch.randperm(count, device=images.device).repeat(factors)[: factors * each].view(factors, each)
        singles = [self._single(images[rows], factor) for rows, factor in zip(chosen, self.factors, strict=True)]
        return torch.cat([images, self.simulate(images), *singles]), chosen

    def _single(self, images: Tensor, factor: Factor) -> Tensor:
        magnitude = torch.full_like(images[:, :1, :1, :1], SINGLE_MAGNITUDE)
        changed = factor.apply(images, _signed(magnitude, factor), None)
        return changed if factor.moves else self.restyled(images, changed)

    def _mismatch(self, mapped: Tensor, source: Tensor, labels: Tensor) -> Tensor:
        return self.task.loss(self.network.head(mapped), labels) + F.mse_loss(mapped.float(), source.float())


def _signed(magnitude: Tensor, factor: Factor) -> Tensor:
    return magnitude.copysign(torch.randn_like(magnitude)) if factor.moves else magnitude
