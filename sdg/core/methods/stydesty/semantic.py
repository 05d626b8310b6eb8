"""The fixed network by which restyled images are judged to keep their meaning, when the task has no classes."""

import torch
from torch import Tensor, nn

from sdg.core.networks.backbones.plain import VGG19_DEPTHS, vgg_layers, vgg_names
from sdg.core.networks.backbones.spec import IMAGENET_MEAN, IMAGENET_STD, Weights
from sdg.errors import UserError


class SemanticNetwork(nn.Module):
    """VGG19 up to relu4_1: images in [0, 1] to one vector each, which keeps the layout of the map."""

    PRETRAINED = "timm/vgg19.tv_in1k"
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        names = vgg_names(VGG19_DEPTHS)
        self.features = nn.Sequential(*vgg_layers(names[: names.index("relu4_1") + 1]).values())
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)

    def load(self, weights: Weights) -> None:
        """From a whole VGG19 in torchvision's or timm's layout."""
        own = self.state_dict()
        if mismatched := [key for key in own if key not in weights or weights[key].shape != own[key].shape]:
            raise UserError(f"semantic_weights is not a VGG19: {mismatched[0]} is missing or has another shape.")
        self.load_state_dict({key: weights[key] for key in own})

    def forward(self, images: Tensor) -> Tensor:
        return self.features((images - self.mean) / self.std).flatten(1)
