"""The settings of the methods that train no backbone."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sdg.core.precision import Precision
from sdg.settings import Fraction, Name, Settings, Several, Size, WeightsName

View = Literal["mirroring", "turning", "zooming", "recolouring", "all"]


def _parse_descriptions(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    parts = [part.partition(":") for part in value.split(";") if part.strip()]
    if not all(colon for _, colon, _ in parts):
        raise ValueError("write it as 'CLASS: its description; CLASS: its description'")
    return {name.strip(): description.strip() for name, _, description in parts}


class ZeroShotSettings(Settings):
    """Class names alone, read by the backbone's text tower. The source images only calibrate its confidence."""

    backbone: Name = "siglip-b16"
    """One of `sdg list backbones`, or an open_clip model as ARCHITECTURE.TAG."""
    weights: WeightsName = "pretrained"
    """`pretrained`, or a local checkpoint."""
    size: Size = (224, 224)
    """Image size. The default is the prepared size if the backbone takes it, and otherwise the nearest that it does."""
    descriptions: Annotated[dict[str, str], BeforeValidator(_parse_descriptions)] = Field(default_factory=dict)
    """What to read in place of class names: a mapping, or `007: scratched lens; type_B: cracked lens`."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the folds of cross-validation."""
    precision: Precision = "auto"
    """Of the backbone, in training and in prediction: `fp32`, `bf16`, `fp16`, or `auto` for the device's fastest."""
    flip: bool = True
    """Turn it off when labels depend on left and right. No view then mirrors an image."""
    recolour: bool = True
    """Turn it off when labels depend on colour. No view then changes colours."""


class ProbeSettings(ZeroShotSettings):
    """A ridge head on a frozen backbone, pulled towards the class names if the backbone can read them."""

    shrinkage: float | None = Field(None, gt=0)
    """The ridge penalty, in units of the features' variance. By default cross-validation chooses it."""
    trust: Fraction | None = None
    """The class names' share of the logits. By default cross-validation chooses it, from 0 to 0.7."""
    views: Several[View] = ()
    """Changed images to try: `mirroring`, `turning`, `zooming`, `recolouring` or `all`. Those that pay are fitted."""


# No step of the engine trains these, so they are not `Method`s.
FROZEN_METHODS: dict[str, type[ZeroShotSettings]] = {"probe": ProbeSettings, "zero-shot": ZeroShotSettings}
