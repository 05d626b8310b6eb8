"""A student's settings where the user gives none. They follow from the data and from what the teacher's run found."""

import math

import torch

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import RUN
from sdg.core.networks.backbones import BACKBONES
from sdg.core.networks.backbones.spec import Backbone
from sdg.core.student import StudentSettings
from sdg.jobs.config import Values
from sdg.jobs.training_data import TrainingData

SIDE = 128  # a student's images have at most the area of this square
# A light network loses more from small images, and can afford larger ones. On a CPU, 16 bits only slow it down.
LIGHT_PARAMETERS, LIGHT_SIDE = 5_000_000, 176
PASSES, FEWEST_STEPS = 2, 300
SCRATCH_FACTOR, SCRATCH_LR = 10, 1e-3  # from a random start: how many times the steps, and the learning rate


def student_defaults(teacher: Artifact, data: TrainingData, backbone: Backbone) -> Values:
    size = _shrunk(data.dataset.size, SIDE, backbone)
    defaults: Values = {"size": size}
    if _parameters(backbone, size) < LIGHT_PARAMETERS:
        defaults = {"size": _shrunk(data.dataset.size, LIGHT_SIDE, backbone), "precision": "fp32"}
    if backbone.defaults.get("optimizer") == "adamw" and (backbone.open_clip or backbone in BACKBONES.values()):
        defaults["lr"] = backbone.defaults["lr"]  # the transformers and ConvNeXt need a lower one
    return defaults | _keeping_labels(teacher, data)


def _shrunk(size: tuple[int, int], side: int, backbone: Backbone) -> tuple[int, int]:
    scale = min(1, side / math.sqrt(math.prod(size)))
    height, width = (max(8, round(scale * length)) for length in size)
    return backbone.nearest_size((height, width))


def _parameters(backbone: Backbone, size: tuple[int, int]) -> int:
    with torch.random.fork_rng(devices=()):
        blocks = backbone.build(size, None)
    return sum(parameter.numel() for block in blocks.values() for parameter in block.parameters())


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


def schedule_defaults(settings: StudentSettings, data: TrainingData, unlabelled: int) -> Values:
    """Those that depend on the other settings."""
    images = sum(data.dataset.domains[name].train for name in data.domains) + settings.emphasis * unlabelled
    steps = max(FEWEST_STEPS, math.ceil(PASSES * images / settings.batch_size))
    return {"steps": steps} if settings.weights else {"steps": SCRATCH_FACTOR * steps, "lr": SCRATCH_LR}
