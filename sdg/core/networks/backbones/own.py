"""A user's module as a backbone of one block."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from sdg.core.modes import eval_mode
from sdg.core.networks.backbones.loading import load_into
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights
from sdg.errors import UserError
from sdg.settings import format_size

# Those whose files this process was asked to run. A name alone, as in a model file, runs nothing.
LOADED: dict[str, Backbone] = {}


def register(name: str, make: Callable[[], nn.Module]) -> None:
    build = partial(_build, name, make)
    LOADED[name] = Backbone(name, build, cuts=(), from_scratch=True, mean=(0.0, 0.0, 0.0), std=(1.0, 1.0, 1.0))


def _build(name: str, make: Callable[[], nn.Module], size: tuple[int, int], weights: Weights | None) -> Blocks:
    model = make()
    if not isinstance(model, nn.Module):
        raise UserError(f"{name} must make an nn.Module, and it gave {type(model).__name__}.")
    load_into(model, weights)
    with torch.no_grad(), eval_mode(model):
        features = model(torch.zeros(2, 3, *size))
    if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != 2:
        found = tuple(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise UserError(
            f"{name} must give one vector for each image, and for 2 images of {format_size(size)} px it gave {found}. "
            "Pool or flatten its output."
        )
    return {"model": model}
