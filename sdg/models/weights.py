"""The weights that a backbone starts from."""

from pathlib import Path
from typing import Any

from torch import Tensor

from sdg.artifacts.files import file_digest, value_digest, write_atomically
from sdg.artifacts.kinds import MODEL, Teaching
from sdg.artifacts.store import Store, slug
from sdg.artifacts.tensors import peek_metadata
from sdg.core.networks.backbones.spec import Backbone
from sdg.core.networks.network import Blueprint, Trained
from sdg.datasets.hub import download
from sdg.errors import UserError
from sdg.models.checkpoint import read_state_dict
from sdg.models.file import read_state
from sdg.models.teaching import teaching_in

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
            path = Path(setting).expanduser()
            self.path = (path / MODEL if path.is_dir() else path).resolve()
            if not self.path.is_file():
                raise UserError(
                    f"{name}={setting} is not a file. Give a file, a run's folder, '{PRETRAINED}' or 'none'."
                )
            self.identity = BY_CONTENT + file_digest(self.path)

    @property
    def teaching(self) -> Teaching | None:
        return teaching_in(self.path) if self.path else None

    def load(self, store: Store, record: dict[str, Any]) -> dict[str, Tensor] | None:
        """A download's SHA-256 goes into the manifest's `record`, since the id has only its name."""
        if self.identity is None:
            return None
        if self.path:
            return _read_local(self.path)
        file = hub_file(self.identity, without_download(self.name))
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


def without_download(setting: str) -> str:
    return f"Give a local file with --set {setting}=FILE, or start at random with --set {setting}=none."


def hub_file(repository: str, instead: str) -> Path:
    """`instead` tells the user what to do when the Hub cannot be reached."""
    owner, name, *file = repository.split("/")
    return download(f"{owner}/{name}", "/".join(file) or "model.safetensors", instead)


def _read_local(path: Path) -> dict[str, Tensor]:
    if "blueprint" not in (peek_metadata(path) or ()):
        return read_state_dict(path)
    tensors, metadata = read_state(path)
    if "graph" in metadata:
        raise UserError(f"{path} holds a model of your own as a graph, which has no layers to start from.")
    return Trained(tensors, Blueprint.parse(metadata["blueprint"]))
