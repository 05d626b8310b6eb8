"""The image towers of open_clip's models. Their text towers, which read class names, are in `models/text.py`."""

import logging
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.networks.backbones.loading import loaded
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights
from sdg.core.networks.backbones.timm_models import FINE_TUNING

IMAGE_SIDE = "visual."  # what the names of the image tower's weights start with
# open_clip builds both towers. These stand in for the one that is not wanted, and cost nothing.
NO_TEXT = {"text_cfg": {"layers": 1, "width": 8, "heads": 1, "vocab_size": 2}}
NO_IMAGES = {"vision_cfg": {"layers": 1, "width": 64, "patch_size": 8, "image_size": 8}}
OPENAI_COLOURS = {"mean": (0.48145466, 0.4578275, 0.40821073), "std": (0.26862954, 0.26130258, 0.27577711)}


class Direction(nn.Module):
    """These models were trained on cosines, so only a feature's direction means anything. Its entries are about 1."""

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features.float()) * features.shape[1] ** 0.5


def create(architecture: str, **options: Any) -> Any:
    import open_clip

    logging.getLogger("open_clip").setLevel(logging.ERROR)  # it warns that the weights are still random
    return open_clip.create_model(architecture, pretrained_text=False, **options)


def _build(architecture: str, size: tuple[int, int], weights: Weights | None) -> Blocks:
    return loaded({"visual": create(architecture, **NO_TEXT).visual, "direction": Direction()}, weights)


def tower(description: str, architecture: str, repository: str, side: int, **colours: Any) -> Backbone:
    return Backbone(
        description,
        partial(_build, architecture),
        cuts=(),
        sides=range(side, side + 1),
        pretrained=f"{repository}/open_clip_model.safetensors",
        open_clip=architecture,
        defaults=FINE_TUNING | {"lr": 1e-5},
        **colours,
    )


SIGLIP = tower(
    "SigLIP's ViT-B/16, which also reads class names",
    "ViT-B-16-SigLIP",
    "timm/ViT-B-16-SigLIP",
    224,
    mean=(0.5, 0.5, 0.5),
    std=(0.5, 0.5, 0.5),
)
CLIP = tower(
    "OpenAI's CLIP ViT-B/32, which also reads class names",
    "ViT-B-32-quickgelu",
    "timm/vit_base_patch32_clip_224.openai",
    224,
    **OPENAI_COLOURS,
)


def named_model(name: str) -> Backbone | None:
    """The open_clip model of that name, written as ARCHITECTURE.TAG."""
    import open_clip

    names = {".".join(pair).lower(): pair for pair in open_clip.list_pretrained()}
    if name.lower() not in names:
        return None
    architecture, tag = names[name.lower()]
    weights = open_clip.get_pretrained_cfg(architecture, tag)
    if weights.get("quick_gelu") and not architecture.endswith("-quickgelu"):
        architecture += "-quickgelu"
    config = open_clip.get_model_config(architecture) if weights.get("hf_hub") else None
    # Those that also write captions, or that hear instead of see, have other towers.
    if not config or not {"vision_cfg", "text_cfg"} <= config.keys() or "multimodal_cfg" in config:
        return None
    side = config["vision_cfg"].get("image_size", 224)
    colours = {key: tuple(weights[key]) for key in ("mean", "std")}
    return tower(f"open_clip's {name}", architecture, weights["hf_hub"].rstrip("/"), side, **colours)
