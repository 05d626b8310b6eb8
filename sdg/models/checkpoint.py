"""The tensors in a checkpoint, whoever wrote it. No code in the file is run."""

import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from sdg.errors import UserError

# Where trainers keep the weights, beside the optimiser's state and any averaged copy.
USUAL_KEYS = ("state_dict", "model_state_dict", "model_state", "model_dict", "model")


class _Settings:
    """Stands in for an object that a trainer saved beside the weights, which may be filled like a dict."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


class _Array:
    """Stands in for NumPy's objects, whose state is no dict."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """Tensors by name. The format is told by content, since the Hugging Face cache gives its files no suffix."""
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        state = _tensors_in(load_file(path) if is_safetensors else _unpickled(path))
    except MemoryError:
        raise
    except Exception:  # a damaged file can make the unpickler raise anything
        state = {}
    if not state:
        raise UserError(
            f"{path} is damaged, or is not a plain state dict or a checkpoint that holds one. "
            "Save a whole model with torch.save(model.state_dict(), FILE)."
        )
    return state


def _unpickled(path: Path) -> Any:
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    stand_ins: list[Any] = [(_Array if name.startswith("numpy") else _Settings, name) for name in names]
    with torch.serialization.safe_globals(stand_ins), path.open("rb") as file:
        return torch.load(file, "cpu", weights_only=True)


def _tensors_in(state: Any) -> dict[str, Tensor]:
    """Those in a dict within it are named after both keys."""
    if not isinstance(state, Mapping):
        return {}
    for key in USUAL_KEYS:
        if tensors := _tensors_in(state.get(key)):
            return tensors
    tensors = {}
    for key, value in state.items():
        if isinstance(value, Tensor):
            tensors[str(key)] = value
        else:
            tensors |= {f"{key}.{name}": tensor for name, tensor in _tensors_in(value).items()}
    return tensors
