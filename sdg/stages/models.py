"""Modules in safetensors files. `model.safetensors` holds all that is needed to predict."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sdg.artifacts.draft import Draft
from sdg.artifacts.tensors import read_tensors, write_tensors
from sdg.core.data.sources import Sources
from sdg.core.engine.loop import place
from sdg.core.networks.architectures import build_network
from sdg.core.networks.network import Blueprint, Network
from sdg.errors import UserError
from sdg.stages.datasets import Dataset

MODEL = "model.safetensors"


def write_state(path: Path, tensors: Mapping[str, Tensor], metadata: Any) -> None:
    write_tensors(path, {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}, metadata)


def read_state(path: Path) -> tuple[dict[str, Tensor], Any]:
    arrays, metadata = read_tensors(path)
    return {name: torch.from_numpy(array) for name, array in arrays.items()}, metadata


def write_model(draft: Draft, network: Network, sources: Sources, dataset: Dataset) -> None:
    """The model of a finished run. Called in evaluation mode."""
    save_model(draft.folder / MODEL, network, {key: dataset.artifact.settings[key] for key in ("size", "fit")})


def save_model(path: Path, network: Network, decoding: Mapping[str, Any]) -> None:
    """`decoding` is the size and fit with which the training pictures were decoded."""
    write_state(path, network.state_dict(), {"blueprint": network.blueprint.dump(), "decoding": dict(decoding)})


def load_model(path: Path, device: torch.device) -> tuple[Network, dict[str, Any]]:
    """The network, ready to predict, and how its pictures are decoded."""
    tensors, metadata = read_state(path)
    if "blueprint" not in metadata:
        raise UserError(f"{path} is not a model written by `sdg train`.")
    network = build_network(Blueprint.parse(metadata["blueprint"]))
    network.load_state_dict(tensors)
    place(network, device).eval().requires_grad_(False)
    return network, metadata["decoding"]
