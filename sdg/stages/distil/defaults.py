"""A student's settings where the user gives none. They follow from the data and from what the teacher's run found."""

import math

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import RUN
from sdg.core.networks.backbones import BACKBONES
from sdg.core.networks.backbones.spec import Backbone
from sdg.core.student import StudentSettings
from sdg.jobs.config import Values
from sdg.jobs.training_data import TrainingData

SIDE = 128  # a student's images have at most the area of this square
PASSES, FEWEST_STEPS = 2, 300
FROM_SCRATCH = 10  # times as many steps


def student_defaults(teacher: Artifact, data: TrainingData, backbone: Backbone) -> Values:
    height, width = data.dataset.size
    scale = min(1, SIDE / math.sqrt(height * width))
    defaults: Values = {"size": backbone.nearest_size((max(8, round(scale * height)), max(8, round(scale * width))))}
    # The transformers and ConvNeXt lose their pretraining at the rate that suits a small convolutional network.
    if backbone.defaults.get("optimizer") == "adamw" and (backbone.open_clip or backbone in BACKBONES.values()):
        defaults["lr"] = backbone.defaults["lr"]
    return defaults | _keeping_labels(teacher, data)


def _keeping_labels(teacher: Artifact, data: TrainingData) -> Values:
    """Turns off each change of the images that the teacher's run, or its data, says alters their labels."""
    harmful = RUN.summary(teacher).get("changing_labels", ())

    def is_allowed(setting: str) -> bool:
        return teacher.settings.get(setting, True) and data.defaults.get(setting, True)

    settings: Values = {}
    if "mirroring" in harmful or not is_allowed("flip"):
        settings["flip"] = False
    if "recolouring" in harmful or not is_allowed("recolour"):
        settings |= {"recolour": False, "jitter": 0.0}
    if "zooming" in harmful:
        settings["crop"] = 1.0
    return settings


def default_steps(settings: StudentSettings, data: TrainingData, unlabelled: int) -> int:
    images = sum(data.dataset.domains[name].train for name in data.domains) + settings.emphasis * unlabelled
    steps = max(FEWEST_STEPS, math.ceil(PASSES * images / settings.batch_size))
    return steps if settings.weights else FROM_SCRATCH * steps
