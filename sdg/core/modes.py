"""Changing a module's mode for a while. A layer that its author left in `eval()` stays there."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def train_unless_held(module: nn.Module) -> None:
    """`module.train()`, which a class may override, except for the layers that are in evaluation mode."""
    held = [layer for layer in module.modules() if not layer.training]
    module.train()
    for layer in held:
        layer.training = False


@contextmanager
def modes_kept(module: nn.Module) -> Iterator[None]:
    modes = {layer: layer.training for layer in module.modules()}
    try:
        yield
    finally:
        module.train(modes[module])
        for layer, mode in modes.items():
            layer.training = mode


@contextmanager
def eval_mode(module: nn.Module) -> Iterator[None]:
    with modes_kept(module):
        module.eval()
        yield
