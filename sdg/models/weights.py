"""The weights that a backbone starts from."""

import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from sdg.artifacts.files import file_digest, value_digest, write_atomically
from sdg.artifacts.store import Store, slug
from sdg.core.networks.backbones.spec import Backbone
from sdg.datasets.hub import download
from sdg.errors import UserError

PRETRAINED = "pretrained"
BY_CONTENT = "sha256:"  # what the identity of a local file starts with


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
            self.identity = BY_CONTENT + file_digest(self.path)

    def load(self, store: Store, record: dict[str, Any]) -> dict[str, Tensor] | None:
        """A download's SHA-256 goes into the manifest's `record`, since the id has only its name."""
        if self.identity is None:
            return None
        if self.path:
            return read_state_dict(self.path)
        file = hub_file(self.identity, self.name)
        record.setdefault("weights", {})[self.name] = self._pinned(store, self.identity, file_digest(file))
        return read_state_dict(file)

    def _pinned(self, store: Store, repository: str, digest: str) -> str:
        """Under one root a name means one file, so that runs from different weights never share an id or a column."""
        pin = store.root / "weights" / f"{slug(repository)}-{value_digest(repository)[:10]}.sha256"
        if not pin.exists():
            pin.parent.mkdir(exist_ok=True)
            write_atomically(pin, digest)
        if pin.read_text(errors="replace") != digest:
            raise UserError(
                f"{repository} has changed since runs under {store.root} started from it: its SHA-256 is not the one "
                f"in {pin}. Use another --root, or name either file with --set {self.name}=FILE."
            )
        return digest


def hub_file(repository: str, setting: str) -> Path:
    instead = f"Give a local file with --set {setting}=FILE, or start at random with --set {setting}=none."
    return download(repository, "model.safetensors", instead)


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """Tensors by name. A .pth file is loaded as weights only, so it cannot run code."""
    try:
        state = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError):
        state = None
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise UserError(f"{path} is not a plain state dict in a .safetensors or .pth file.")
    return state
