"""`probe` or `zero-shot`, with its settings resolved and checked for some data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sdg.core.networks.backbones import find_backbone
from sdg.core.networks.backbones.spec import Backbone
from sdg.core.probe.settings import FROZEN_METHODS, ProbeSettings, ZeroShotSettings
from sdg.core.probe.views import VIEWS
from sdg.datasets.prepared import class_key
from sdg.errors import UserError, unknown
from sdg.jobs.config import Values
from sdg.jobs.training_data import TrainingData
from sdg.models.weights import StartingWeights
from sdg.settings import is_code


@dataclass(frozen=True)
class ProbePlan:
    name: str
    data: TrainingData
    backbone: Backbone
    settings: ZeroShotSettings
    changed: Values  # the settings that were asked for and are not at their defaults
    weights: StartingWeights

    @property
    def fixed(self) -> dict[str, float | None]:
        """The head's settings, with None for those that are left to cross-validation."""
        if isinstance(self.settings, ProbeSettings):
            return {"shrinkage": self.settings.shrinkage, "trust": self.settings.trust}
        return {"shrinkage": 1.0, "trust": 1.0}

    @property
    def views(self) -> list[str]:
        """Those to try."""
        is_allowed = {"mirroring": self.settings.flip, "recolouring": self.settings.recolour}
        asked = self.settings.views if isinstance(self.settings, ProbeSettings) else ()
        return [view for view in VIEWS if (view in asked or "all" in asked) and is_allowed.get(view, True)]

    def for_recipe(self) -> Values:
        return {"method": self.name, **self.data.for_recipe(), **self.settings.dump(), "weights": self.weights.identity}


def make_probe_plan(name: str, data: TrainingData, asked: Mapping[str, Any]) -> ProbePlan:
    schema, dataset = FROZEN_METHODS[name], data.dataset
    backbone_name = schema.parse({key: asked[key] for key in asked.keys() & {"backbone"}}).backbone
    if is_code(backbone_name):
        raise UserError(f"{name} takes no backbone of your own. Train it with --method erm.")
    backbone = find_backbone(backbone_name)
    if dataset.task != "classification" or backbone.task != "classification":
        raise UserError(f"{name} is for classification, so it takes neither depth data nor a depth backbone.")
    layers = data.defaults, {"size": backbone.nearest_size(dataset.size)}
    settings, defaults = schema.parse(asked, *layers), schema.parse({}, *layers).dump()
    backbone.check_size(settings.backbone, settings.size)
    changed = {key: value for key, value in settings.dump().items() if value != defaults[key]}
    if settings.weights == "pretrained" and not backbone.pretrained:
        raise UserError(f"{name} needs trained weights, and {backbone_name} has none. Add --set weights=FILE.")
    plan = ProbePlan(name, data, backbone, settings, changed, StartingWeights(settings.weights, backbone))

    if not backbone.open_clip and (plan.fixed["trust"] or settings.descriptions):
        raise UserError(f"{backbone_name} cannot read class names. Use --backbone siglip-b16 or clip-b32.")
    for described in settings.descriptions:
        if class_key(described) not in map(class_key, dataset.classes):
            raise unknown(f"{dataset.name} class", described, dataset.classes)
    return plan
