"""Checkpoints as people have them."""

import argparse
import os
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision import models

import sdg as api
from sdg.core.networks.backbones import find_backbone
from sdg.core.networks.network import Blueprint, Network
from sdg.models.checkpoint import read_state_dict
from sdg.models.file import read_state
from sdg.models.weights import StartingWeights
from tests.support import QUICK, untrained


class Options(dict):
    """As Lightning keeps a model's arguments."""


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def without(state, start):
    return {name: tensor for name, tensor in state.items() if not name.startswith(start)}


# Each takes a state dict and the name of its head.
CHECKPOINTS = {
    "no head": without,
    "another head": lambda state, head: state | {f"{head}.weight": torch.zeros(3, 7), f"{head}.bias": torch.zeros(3)},
    "parallel and compiled": lambda state, head: {"state_dict": under("module._orig_mod.", state), "epoch": 3},
    "lightning": lambda state, head: {
        "state_dict": under("backbone.", without(state, head)) | {"probe.weight": torch.zeros(3, 7)},
        "hyper_parameters": Options(lr=0.1, folder=Path("data")),
    },
    "trainer": lambda state, head: {
        "args": argparse.Namespace(lr=0.1),
        "best": np.float64(0.9),
        "optimizer": {"state": {0: {"momentum": torch.zeros(3)}}},
        "net": state,
    },
}


def start(backbone, file, size=32, classes=("a", "b"), cuts=()):
    weights = StartingWeights(str(file), find_backbone(backbone)).load(None, {})
    return Network(Blueprint.parse({"backbone": backbone, "size": size, "classes": classes, "cuts": cuts}), weights)


@pytest.fixture(scope="module", params=["resnet18", "test_efficientnet"])
def reference(request):
    """A backbone's name, its weights, its head's name, and the model that gives its features."""
    name = request.param
    model, head = (models.resnet18(), "fc") if name == "resnet18" else (timm.create_model(name), "classifier")
    state = model.state_dict()
    setattr(model, head, nn.Identity())
    return name, state, head, model.eval()


@pytest.mark.parametrize("kind", CHECKPOINTS)
@torch.no_grad()
def test_an_ordinary_checkpoint_loads(reference, kind, tmp_path):
    name, state, head, model = reference
    torch.save(CHECKPOINTS[kind](state, head), tmp_path / "last.ckpt")
    network, images = start(name, tmp_path / "last.ckpt").eval(), torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(network.run(images), model(network.normalise(images)), atol=1e-7, rtol=1e-3)


def test_a_missing_or_extra_layer_is_refused(reference, tmp_path):
    name, state, head, _ = reference
    inner = next(key for key in state if ".0.conv" in key)
    for wrong in (without(state, (head, inner)), state | {inner.replace(".0.conv", ".9.conv"): state[inner]}):
        torch.save(wrong, tmp_path / "other.pth")
        with pytest.raises(RuntimeError, match="state_dict"):
            start(name, tmp_path / "other.pth")


def test_a_link_to_a_file_without_a_suffix_loads(tmp_path):
    state = nn.ModuleDict(find_backbone("lenet").build((16, 16), None)).state_dict()
    save_file(state, tmp_path / "0a1b2c")
    (tmp_path / "model.safetensors").symlink_to("0a1b2c")
    torch.testing.assert_close(start("lenet", tmp_path / "model.safetensors", 16).blocks.state_dict(), state)


def test_a_checkpoint_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    torch.save({"model": {"weight": torch.ones(1)}, "trap": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(api.UserError, match="not a plain state dict"):
        read_state_dict(tmp_path / "trap.pth")
    assert not (tmp_path / "ran").exists()


def test_one_run_starts_from_another(shapes):
    first = api.train(**QUICK, cut="pool1")
    second = api.train(**QUICK | {"source": "fog", "lr": 1e-12}, cut="pool1", weights=first.folder)
    states = [read_state(run.file("model.safetensors"))[0] for run in (first, second)]
    torch.testing.assert_close(*({key: state[key] for key in state if "familiarity" not in key} for state in states))


@pytest.mark.parametrize("backbone", ["lenet", "resnet18", "test_efficientnet"])
def test_a_model_for_other_classes_gives_only_its_backbone(tmp_path, backbone):
    file = untrained(tmp_path / "model.safetensors", ("x", "y"), backbone, 32)
    network, (saved, _) = start(backbone, file), read_state(file)
    torch.testing.assert_close(without(network.state_dict(), "head"), without(saved, "head"))
    assert not torch.equal(network.head.weight, saved["head.weight"])


def test_a_model_of_another_backbone_or_size_names_the_one_to_use(tmp_path):
    file = untrained(tmp_path / "model.safetensors", size=24)
    with pytest.raises(api.UserError, match="--backbone lenet"):
        start("wrn16-4", file)
    with pytest.raises(api.UserError, match="--set size=24"):
        start("lenet", file, 32)
