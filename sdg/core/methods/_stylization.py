"""What StyDeSty and its search share: a stylizer that plays against the network."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from sdg.core.data.bank import Batch
from sdg.core.engine import processes
from sdg.core.engine.optim import Group
from sdg.core.losses import mmd
from sdg.core.method import SMALL_IMAGE, Method, MethodSettings
from sdg.core.networks.depth_heads import GaussianDepthHead
from sdg.core.networks.heads import GaussianHead
from sdg.core.networks.stylizer import Stylizer
from sdg.settings import Fraction, Several

KernelSide = Annotated[int, Field(ge=2)]


class StylizationSettings(MethodSettings):
    alpha: float = Field(0.1, ge=0)
    """α: weight of the alignment between an image's features and its restyled copy's."""
    beta: float = Field(1.0, ge=0)
    """β: weight of the MMD that keeps restyled images meaningful."""
    blend: Fraction = 0.6
    """Share of the stylizer's output in a restyled image; the rest is the original."""
    stylizer_lr: float = Field(0.005, gt=0)
    """Learning rate of the stylizer, which uses plain SGD."""
    local_kernels: Several[KernelSide] = (5, 9, 13, 17)
    """Kernel side of each block with a per-pixel affine map. Below 64 px the default is 3."""
    global_kernels: Several[KernelSide] = (3,)
    """Kernel side of each 3-channel block with a per-channel affine map."""
    wide_kernels: Several[KernelSide] = (5,)
    """Kernel side of each 64-channel block with a per-channel affine map. Below 64 px there is none."""
    colour_dropout: Fraction | None = None
    """Add the authors' released 1×1 colour block, with this much dropout."""


class StylizingMethod(Method):
    settings: StylizationSettings

    @classmethod
    def defaults(cls, size: tuple[int, int]) -> Mapping[str, Any]:
        return {"local_kernels": (3,), "wide_kernels": ()} if min(size) < SMALL_IMAGE else {}

    @property
    def gaussian_head(self) -> GaussianHead | GaussianDepthHead:
        assert isinstance(self.network.head, GaussianHead | GaussianDepthHead)
        return self.network.head

    def setup(self) -> None:
        self.stylizer = self.build_stylizer()

    def build_stylizer(self) -> nn.Module:
        settings = self.settings
        global_blocks = [(3, side) for side in settings.global_kernels]
        global_blocks += [(64, side) for side in settings.wide_kernels]
        return Stylizer(settings.size, settings.local_kernels, global_blocks, settings.blend, settings.colour_dropout)

    def stylizer_group(self) -> Group:
        parameters, lr = self.stylizer.parameters(), self.settings.stylizer_lr
        return Group(parameters, lr, optimizer="sgd", momentum=0, weight_decay=0, schedule="constant")

    def stylize(self, images: Tensor, fresh: bool = True) -> Tensor:
        # The blocks draw one style for a whole batch. The ablations' stylizers draw for each image.
        with processes.same_draws() if isinstance(self.stylizer, Stylizer) else nullcontext():
            return self.restyled(images, self.stylizer(images, fresh))

    def inputs(self, batch: Batch, fresh: bool = True) -> Tensor:
        """The restyled images, followed by the originals."""
        return torch.cat([self.stylize(batch.images, fresh), batch.images])

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return [("restyled", self.stylize(batch.images)) for _ in range(4)]

    def opposed(self, terms: Mapping[str, Tensor], restyled: Tensor, originals: Tensor) -> dict[str, Tensor]:
        """StyDeSty's Eq. 7: raise the network's loss, but keep the restyled images' embeddings like the originals'."""
        distance = mmd(processes.whole(restyled), processes.whole(originals))
        return {name: -value for name, value in terms.items()} | {"mmd": self.settings.beta * distance}

    def paired_loss(self, outputs: Any, batch: Batch) -> Tensor:
        return self.task.loss(outputs, batch.labels.expand(2, *batch.labels.shape).flatten(0, 1))
