"""Tiny pretrained backbones, in place of those that `sdg train` would download."""

import json
from dataclasses import replace

import torch
from safetensors.torch import save_file
from torch import nn

from sdg.core.networks.backbones import BACKBONES, clip
from sdg.core.networks.backbones.spec import Backbone

TINY_CLIP = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 24, "layers": 1, "width": 64, "patch_size": 8},
    "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 1, "layers": 1},
}


class Counting(nn.Flatten):
    images = 0

    def forward(self, maps):
        Counting.images += len(maps)
        return super().forward(maps)


def pooling(side):
    """Its features are the image at that side. At 1 it sees only the mean colour."""

    def build(size, weights):
        return {"pool": nn.AdaptiveAvgPool2d(side), "flatten": Counting()}

    return Backbone("a thumbnail", build, cuts=(), pretrained=f"tests/pooling{side}")


def install(monkeypatch, folder, choices=("thumbnail", "mean-colour")):
    """Adds `thumbnail`, `mean-colour` and `tiny-clip`, and makes `choices` the backbones that the default tries."""
    import open_clip

    (folder / "tiny-clip.json").write_text(json.dumps(TINY_CLIP))
    open_clip.add_model_config(folder / "tiny-clip.json")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        state = clip.create("tiny-clip").state_dict()
    save_file({name: tensor.contiguous() for name, tensor in state.items()}, folder / "weights.safetensors")
    tiny = replace(clip.tower("tiny", "tiny-clip", "tests/tiny-clip", 24), defaults={})
    for name, backbone in {"thumbnail": pooling(6), "mean-colour": pooling(1), "tiny-clip": tiny}.items():
        monkeypatch.setitem(BACKBONES, name, backbone)
    monkeypatch.setattr("sdg.models.weights.download", lambda *_: folder / "weights.safetensors")
    monkeypatch.setattr("sdg.stages.train.recommend.BACKBONES", choices)
    monkeypatch.setattr("sdg.stages.train.recommend.SIZE", 24)
