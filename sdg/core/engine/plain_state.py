"""What a user's learner holds outside its `state_dict`: optimisers, counters, loose tensors, modes and gradients.

It is packed as JSON beside tensors, and unpacked into the objects of a learner that was built anew. So nothing is
pickled, and an object that building does not make cannot be resumed.
"""

import io
import random
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sdg.errors import UserError, listed

_LIBRARIES = ("sdg", "torch", "torchvision", "timm")  # their modules keep all their state in `state_dict`
_TORCHS_OWN = vars(nn.Module()).keys() - {"training"}
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, deque)}


def has_own_code(module: nn.Module) -> bool:
    return any(_package(layer) not in _LIBRARIES for layer in module.modules())


class PlainState:
    def __init__(self, learner: nn.Module, device: torch.device) -> None:
        self.learner, self.device = learner, device
        self._built = self._layout()

    def check(self) -> None:
        """Refuse a learner that has gained something which a resumed one would lack."""
        if made := [name for name, form in self._layout().items() if self._built.get(name) != form]:
            raise UserError(
                f"A resumed run would lose {listed(made, 3)}, which was made or reshaped after `setup`. Make modules, "
                "buffers, optimisers and other objects in `setup`. Numbers, tensors and lists can change at any time."
            )

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        self.check()
        packer = _Packer(self.learner)
        return packer.tensors, packer.everything()

    def restore(self, tensors: Mapping[str, Tensor], packed: Mapping[str, Any]) -> None:
        unpack = _Unpacker(tensors, self.device)
        for name, layer in self.learner.named_modules():
            for key, value in packed["layers"][name].items():
                current = getattr(layer, key, None)
                if (restored := unpack(value, current)) is not current or not hasattr(layer, key):
                    setattr(layer, key, restored)
        for name, parameter in self.learner.named_parameters():
            learns, gradient = packed["parameters"][name]
            parameter.requires_grad_(learns).grad = unpack(gradient, None)

    def _layout(self) -> dict[str, object]:
        packer = _Packer(self.learner)
        packer.everything()
        tensors = {name: (value.shape, value.dtype) for name, value in self.learner.state_dict().items()}
        return {**tensors, **packer.objects}


class _Packer:
    def __init__(self, learner: nn.Module) -> None:
        self.learner = learner
        self.tensors: dict[str, Tensor] = {}
        self.objects: dict[str, type] = {}  # those that must exist before they can be unpacked into
        self._registered = {id(each) for each in (*learner.modules(), *learner.state_dict(keep_vars=True).values())}

    def everything(self) -> dict[str, Any]:
        layers = {}
        for name, layer in self.learner.named_modules():
            attributes = {key: value for key, value in vars(layer).items() if key not in _TORCHS_OWN}
            attributes |= {key: getattr(layer, key) for key in layer._non_persistent_buffers_set}
            layers[name] = {key: self.pack(value, f"{name}.{key}".lstrip(".")) for key, value in attributes.items()}
        parameters = self.learner.named_parameters()
        return {
            "layers": layers,
            "parameters": {name: [each.requires_grad, self.pack(each.grad, name)] for name, each in parameters},
        }

    def pack(self, value: Any, name: str, within: tuple[int, ...] = ()) -> Any:
        """A scalar as it is, and anything else as its kind and its content."""

        def part(content: Any, key: object = "") -> Any:
            return self.pack(content, f"{name}[{key}]", (*within, id(value)))

        if type(value) in (type(None), bool, int, float, str):
            return value
        if id(value) not in self._registered and id(value) not in within:
            if isinstance(value, Tensor):
                return ["tensor", self._store(value)]
            if isinstance(value, np.ndarray | np.generic):
                numbers = torch.from_numpy(np.array(value)) if value.dtype.kind in "biuf" else value.tolist()
                return ["numpy", [part(numbers), value.dtype.str, value.shape, isinstance(value, np.generic)]]
            if isinstance(value, torch.device):
                return ["device", value.type == "cpu"]
            if type(value) in _COLLECTIONS.values():
                return [type(value).__name__, [part(item, index) for index, item in enumerate(value)]]
            if isinstance(value, dict):
                return ["dict", [[part(key), part(value[key], index)] for index, key in enumerate(value)]]
            if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
                raise UserError(f"{name} is an iterator, whose place a resumed run would lose. Keep a counter instead.")
            if (state := _state_of(value)) is not None:
                self.objects[name] = type(value)
                return ["object", part(state)]
        self.objects[name] = type(value)
        return ["as built", None]

    def _store(self, tensor: Tensor) -> list[Any]:
        """As bytes, since NumPy has no bf16. The strides decide which kernels run, and so the rounding."""
        key = str(len(self.tensors))
        self.tensors[key] = tensor.detach().clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)
        dtype, strides = str(tensor.dtype).removeprefix("torch."), torch.empty_like(tensor, device="meta").stride()
        return [key, dtype, tensor.shape, strides, tensor.is_cpu]


class _Unpacker:
    def __init__(self, tensors: Mapping[str, Tensor], device: torch.device) -> None:
        self.tensors, self.device = tensors, device

    def __call__(self, packed: Any, current: Any) -> Any:
        """The saved value. Where `current` can hold it, that is changed in place, since others may refer to it."""
        if not isinstance(packed, list):
            return packed
        kind, content = packed
        if kind == "tensor":
            return self._tensor(current, *content)
        if kind == "numpy":
            values, dtype, shape, is_scalar = content
            array = np.asarray(self(values, None)).astype(dtype).reshape(shape)
            return array[()] if is_scalar else array
        if kind == "device":
            return current or (torch.device("cpu") if content else self.device)
        if kind == "dict":
            return self._dict(content, current if isinstance(current, dict) else {})
        if kind in _COLLECTIONS:
            return self._collection(content, current if type(current) is _COLLECTIONS[kind] else _COLLECTIONS[kind]())
        if kind == "object":
            _set_state(current, self(content, _state_of(current)))
        return current

    def _tensor(self, current: Any, key: str, dtype: str, shape: list[int], strides: list[int], is_cpu: bool) -> Tensor:
        values = torch.empty(shape, dtype=getattr(torch, dtype))
        values.view(-1).view(torch.uint8).copy_(self.tensors[key])
        if isinstance(current, Tensor) and current.requires_grad and current.is_leaf:  # an optimiser may hold it
            current.detach().copy_(values)
            return current
        device = "cpu" if is_cpu else self.device
        return torch.empty_strided(shape, strides, dtype=values.dtype, device=device).copy_(values)

    def _dict(self, pairs: list[Any], current: dict[Any, Any]) -> dict[Any, Any]:
        before = dict(enumerate(current))  # a key can be an object too, such as a parameter
        keys = [self(key, before.get(index)) for index, (key, _) in enumerate(pairs)]
        items = [self(item, current.get(key)) for key, (_, item) in zip(keys, pairs, strict=True)]
        current.clear()
        current.update(dict(zip(keys, items, strict=True)))
        return current

    def _collection(self, packed: list[Any], current: Any) -> Any:
        before = dict(enumerate(current))
        items = [self(item, before.get(index)) for index, item in enumerate(packed)]
        if isinstance(current, tuple | set):
            return type(current)(items)
        current.clear()
        current.extend(items)
        return current


def _package(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _state_of(value: Any) -> Any:
    """None for what training does not change, such as a function, a path or the settings."""
    if isinstance(value, type | Enum | Tensor):
        return None
    if hasattr(type(value), "load_state_dict"):
        return value.state_dict()
    if isinstance(value, torch.Generator | np.random.RandomState):
        return value.get_state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, random.Random):
        return value.getstate()
    is_plain = isinstance(value, SimpleNamespace) or _package(value) not in (*sys.stdlib_module_names, "sdg")
    return vars(value) if is_plain and hasattr(value, "__dict__") else None


def _set_state(value: Any, state: Any) -> None:
    """An object's own `vars` are already unpacked in place."""
    if hasattr(type(value), "load_state_dict"):
        value.load_state_dict(state)
    elif isinstance(value, torch.Generator | np.random.RandomState):
        value.set_state(state)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, random.Random):
        value.setstate(state)
