"""Train image models that keep working when the style of the images changes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sdg.api import (
    distil,
    evaluate,
    export,
    invert_features,
    load,
    nas_search,
    predict,
    prepare_data,
    report,
    results,
    sweep,
    train,
    train_cyclegan,
)
from sdg.errors import Paused, SdgError, UserError

# Classes whose modules are slow to import, so they are fetched on first use.
_CLASSES = {"Artifact": "sdg.artifacts.artifact", "Model": "sdg.models.predictor", "Prediction": "sdg.models.predictor"}

if TYPE_CHECKING:
    from sdg.artifacts.artifact import Artifact
    from sdg.models.predictor import Model, Prediction
else:

    def __getattr__(name: str) -> Any:
        if name not in _CLASSES:
            raise AttributeError(f"module 'sdg' has no attribute '{name}'")
        return getattr(import_module(_CLASSES[name]), name)


__all__ = [
    "Artifact",
    "Model",
    "Paused",
    "Prediction",
    "SdgError",
    "UserError",
    "distil",
    "evaluate",
    "export",
    "invert_features",
    "load",
    "nas_search",
    "predict",
    "prepare_data",
    "report",
    "results",
    "sweep",
    "train",
    "train_cyclegan",
]
