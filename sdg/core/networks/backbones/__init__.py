"""The backbones, by name."""

from sdg.core.networks.backbones.lenet import LENET
from sdg.core.networks.backbones.resnet import resnet
from sdg.core.networks.backbones.spec import Backbone
from sdg.errors import unknown

BACKBONES = {"lenet": LENET, "resnet18": resnet(18), "resnet50": resnet(50)}


def find_backbone(name: str) -> Backbone:
    if name not in BACKBONES:
        raise unknown("backbone", name, BACKBONES)
    return BACKBONES[name]
