"""CLIP's text tower behind the feature cache, for a run whose own backbone reads no text."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sdg.artifacts.files import file_digest
from sdg.core.networks.backbones import find_backbone
from sdg.core.networks.network import Blueprint, Network
from sdg.jobs.encoder import Encoder
from sdg.jobs.job import Workspace
from sdg.models.checkpoint import read_state_dict
from sdg.models.text import TextTower
from sdg.models.weights import hub_file

READER = "clip-b32"


def read_texts(workspace: Workspace, device: torch.device, texts: Sequence[str]) -> Tensor:
    backbone = find_backbone(READER)
    file = hub_file(str(backbone.pretrained), "It reads the class names. Add --set names=false to do without them.")
    size = (backbone.sides[0], backbone.sides[0])
    blueprint = Blueprint(backbone=READER, size=size, classes=(), frozen_weights=file_digest(file), precision="auto")
    encoder = Encoder(workspace, blueprint, device, lambda: Network(blueprint))
    return encoder.texts(texts, lambda: TextTower(backbone, read_state_dict(file), device))
