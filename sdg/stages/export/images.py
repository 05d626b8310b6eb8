"""The real images that an export is calibrated and checked on."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import check_exists
from sdg.core.data.bank import Rows
from sdg.datasets.decode import Pixels
from sdg.datasets.formats.files import read_files
from sdg.datasets.image_file import Unreadable
from sdg.datasets.loading import load_sources
from sdg.datasets.prepared import Dataset, class_key
from sdg.display.progress import say
from sdg.display.text import printable
from sdg.errors import UserError, listed
from sdg.models.predictor import Model

MOST_CALIBRATING, MOST_HELD_OUT = 64, 500


@dataclass(frozen=True)
class Images:
    """At the prepared size, in a random order that is the same every time."""

    calibrating: Pixels
    held_out: Pixels
    labels: Rows | None  # the model's number for each held-out image's class
    name: str  # of the held-out images, for messages


def source_images(run: Artifact, dataset: Dataset, model: Model) -> Images:
    cpu, random = torch.device("cpu"), np.random.default_rng(0)
    sources = load_sources(dataset, run.settings["source"], model.size, cpu, run.settings)
    images, labels = sources.bank.images, sources.bank.labels
    calibrating = images.take(random.permutation(sources.train)[:MOST_CALIBRATING], cpu).numpy()
    if not len(rows := random.permutation(sources.validation)[:MOST_HELD_OUT]) or not model.classes:
        return Images(calibrating, calibrating[:0], None, "held-out source images")
    numbers = _numbers([sources.classes[number] for number in labels.take(rows, cpu).tolist()], model)
    return Images(calibrating, images.take(rows, cpu).numpy(), numbers, "held-out source images")


def folder_images(path: Path, model: Model) -> Images:
    """A quarter of them calibrate. If some have labels, only those of the model's classes are used."""
    check_exists(path)
    with tempfile.TemporaryDirectory(prefix="sdg-") as unpacked:
        samples = read_files(path, Path(unpacked))
        known = set(map(class_key, model.classes))
        if labelled := [sample for sample in samples if sample.label and class_key(sample.label) in known]:
            samples = labelled
        elif any(sample.label for sample in samples):
            say(printable(f"The labels in {path} are not used, since the model's are {listed(model.classes)}."))
        order = np.random.default_rng(0).permutation(len(samples))[: MOST_CALIBRATING + MOST_HELD_OUT]
        samples, decoded = [samples[position] for position in order], []
        for sample, (_, pixels) in zip(samples, model.decoded(sample.image for sample in samples), strict=True):
            if isinstance(pixels, Unreadable):
                raise UserError(printable(f"Cannot read {sample.title}: {pixels}. Replace or remove it."))
            decoded.append(pixels)
    count, images = min(MOST_CALIBRATING, len(samples) // 4), np.stack(decoded)
    labels = _numbers([str(sample.label) for sample in samples[count:]], model) if labelled else None
    return Images(images[:count], images[count:], labels, printable(f"images of {path}"))


def _numbers(labels: list[str], model: Model) -> Rows:
    numbers = {class_key(name): number for number, name in enumerate(model.classes)}
    return np.array([numbers[class_key(label)] for label in labels])
