"""Meta-Causal's variant factors: sixteen ways in which a domain may differ, each with a magnitude in [0, 1]."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from sdg.core.data import colour, operations


class Factor(NamedTuple):
    # From the images, their magnitudes (B, 1, 1, 1), and standard normal noise, or None for a fresh draw.
    apply: Callable[[Tensor, Tensor, Tensor | None], Tensor]
    moves: bool = False  # it moves pixels, and a negative magnitude moves them the other way
    graded: bool = True  # the magnitude matters
    turns: bool = False  # it can change a label that depends on orientation


def _over(operation: Callable[[Tensor, Tensor], Tensor], low: float, high: float, **traits: bool) -> Factor:
    return Factor(lambda images, magnitude, _: operation(images, low + (high - low) * magnitude), **traits)


FACTORS = {
    "shear x": _over(operations.shear_x, 0, 0.3, moves=True),
    "shear y": _over(operations.shear_y, 0, 0.3, moves=True),
    "autocontrast": _over(operations.autocontrast, 0, 1),
    "invert": Factor(lambda images, *_: operations.invert(images), graded=False),
    "equalise": Factor(lambda images, *_: operations.equalise(images), graded=False),
    "solarise": _over(operations.solarise, 0, 1),
    "solarise add": _over(operations.solarise_add, 0, 110 / 255),
    "posterise": _over(lambda images, bits: operations.posterise(images, bits.floor().clamp_min(1)), 0, 4),
    "contrast": _over(colour.contrast, 0.1, 1.9),
    "colour": _over(colour.saturation, 0.1, 1.9),
    "brightness": _over(colour.brightness, 0.1, 1.9),
    "sharpness": _over(operations.sharpness, 0.1, 1.9),
    "salt noise": Factor(lambda images, magnitude, noise: operations.salt_noise(images, magnitude / 10, noise)),
    "gaussian noise": Factor(lambda images, magnitude, noise: operations.gaussian_noise(images, magnitude / 10, noise)),
    # These come last, so that the others keep their numbers when they are left out.
    "rotate": _over(operations.rotate, 0, 30, moves=True, turns=True),
    "flip": Factor(lambda images, *_: operations.flip(images), moves=True, graded=False, turns=True),
}
