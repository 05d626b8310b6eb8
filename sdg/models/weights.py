"""The weights that a backbone starts from."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from sdg.artifacts.files import file_digest
from sdg.core.networks.backbones.spec import Backbone
from sdg.datasets.hub import download
from sdg.errors import UserError

PRETRAINED = "pretrained"


class StartingWeights:
    """`identity` goes into the run's id, and is known without loading or downloading anything."""

    def __init__(self, setting: str | None, backbone: Backbone, name: str = "weights") -> None:
        self.name = name  # of the setting
        self.identity: str | None = None
        self.path: Path | None = None
        if setting is not None and setting in (PRETRAINED, backbone.pretrained):
            if not backbone.pretrained and not backbone.from_scratch:
                raise UserError(
                    "This backbone has no pretrained weights on the hub. "
                    "Give a local file with --set weights=FILE, or start at random with --set weights=none."
                )
            self.identity = backbone.pretrained
        elif setting is not None:
            self.path = Path(setting).expanduser().resolve()
            if not self.path.is_file():
                raise UserError(f"{name}={setting} is not a file. Give a file, '{PRETRAINED}' or 'none'.")
            self.identity = f"sha256:{file_digest(self.path)}"

    def load(self) -> dict[str, Tensor] | None:
        if self.identity is None:
            return None
        instead = f"Give a local file with --set {self.name}=FILE, or start at random with --set {self.name}=none."
        return read_state_dict(self.path or download(self.identity, "model.safetensors", instead))


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """Tensors by name. A .pth file is loaded as weights only, so it cannot run code."""
    try:
        state = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError):
        state = None
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise UserError(f"{path} is not a plain state dict in a .safetensors or .pth file.")
    return state
