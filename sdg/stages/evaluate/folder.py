"""A folder as targets, decoded as the model's training images were."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sdg.core.data.bank import ImageBank, ShardedArray
from sdg.datasets.copies import ImageSet, Shard, signatures
from sdg.datasets.fingerprint import by_domain
from sdg.datasets.image_file import Unreadable
from sdg.datasets.prepared import content_key, scored_rows
from sdg.datasets.rescaled import contrast_warnings
from sdg.datasets.sample import Sample, group_keys
from sdg.datasets.survey import survey
from sdg.display.progress import say, track
from sdg.display.text import printable
from sdg.errors import UserError
from sdg.models.predictor import Model
from sdg.stages.evaluate.targets import Target


def labelled_domains(samples: list[Sample]) -> dict[str, list[Sample]]:
    labelled = [sample for sample in samples if sample.label is not None]
    if labelled and (count := len(samples) - len(labelled)):
        say(f"Left out {count:,} images that have no label.")
    return by_domain(labelled)


def contrast_notes(model: Model, domains: dict[str, list[Sample]]) -> list[str]:
    scales = {
        name: scale for name, samples in domains.items() if (scale := survey(samples, model.decoding.range).scale)
    }
    return contrast_warnings(scales, domains, model.decoding.range)


def decode_targets(model: Model, domains: dict[str, list[Sample]], scratch: Path) -> list[Target]:
    unreadable: list[str] = []
    targets = [
        _decode(model, name, samples, scratch / f"domain{number}", unreadable)
        for number, (name, samples) in enumerate(domains.items())
    ]
    if unreadable:
        raise UserError("\n  ".join([f"{len(unreadable)} files cannot be read. Replace or remove them.", *unreadable]))
    return targets


def _decode(model: Model, name: str, samples: Sequence[Sample], file: Path, unreadable: list[str]) -> Target:
    count = len(samples)
    shape = (count, *model.decoding.size, 3)
    # Writing to a memory map on a full disk kills the process.
    if math.prod(shape) > shutil.disk_usage(file.parent).free:
        raise UserError(f"The decoded images do not fit in {file.parent}. Set TMPDIR to a folder with more room.")
    images = np.memmap(file, np.uint8, "w+", shape=shape)
    keys, zeros = np.zeros((2, count), np.int64)
    with track(f"decoding {name}", count) as advance:
        for row, (_, pixels) in enumerate(model.decoded(sample.image for sample in samples)):
            if isinstance(pixels, Unreadable):
                unreadable.append(printable(f"{samples[row].title}: {pixels}"))
            else:
                images[row], keys[row] = pixels, content_key(pixels.data)
            advance()
    bank = ImageBank(ShardedArray([images]), ShardedArray([zeros]), zeros, model.size, model.device)
    files, labels = [sample.file_name for sample in samples], [sample.label or "" for sample in samples]
    stored = ImageSet([Shard.of(images)], keys, signatures(images), group_keys(samples))
    return Target(name, bank, files, labels, stored, scored_rows(np.array([s.splits for s in samples], np.uint8)))
