from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

Weights = Mapping[str, Tensor]
Blocks = dict[str, nn.Module]

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Backbone:
    """An ordered list of named blocks that turn a normalised image into features."""

    description: str
    # From the image size and the pretrained weights, if any. Heavy imports go inside, to keep start-up quick.
    build: Callable[[tuple[int, int], Weights | None], Blocks]
    cuts: tuple[str, ...]  # the blocks after which styles can be removed
    # Cuts right before global average pooling, where instance norm gives every image the same vector.
    collapsing_cuts: tuple[str, ...] = ()
    pretrained: str | None = None  # a Hugging Face repository
    task: str = "classification"
    channel_dim: int = 1  # of the activations at the cuts
    hidden: int = 512  # width of the Gaussian head
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    defaults: Mapping[str, Any] = field(default_factory=dict)  # settings that suit this backbone

    @property
    def usable_cuts(self) -> tuple[str, ...]:
        return tuple(cut for cut in self.cuts if cut not in self.collapsing_cuts)
